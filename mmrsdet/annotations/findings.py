"""What reading a dataset repaired, left out or could not read."""

from collections.abc import Iterable
from dataclasses import dataclass
from enum import Enum


class Fault(str, Enum):
    BROKEN_LABELS = "label files that cannot be read"
    BROKEN_IMAGE = "images that cannot be read"
    NO_IMAGE = "labelled images that are missing"
    UNUSED = "label files that are not used"
    NO_LABELS = "images left out for having no label file"
    BACKGROUND = "images with no label file that count as background"
    ABSENT = "listed images with neither image nor label file"
    NO_AREA = "boxes dropped for having no area"
    CLIPPED = "boxes clipped to the image"
    WRONG_SIZE = "declared sizes replaced by the real size"
    DOUBLED = "boxes that are written twice (both kept)"
    LEAK = "images in more than one part of the split"


@dataclass(frozen=True)
class Finding:
    fault: Fault
    file: str
    detail: str = ""

    def __str__(self) -> str:
        return f"{self.file}: {self.detail}" if self.detail else self.file


def summarise(findings: Iterable[Finding], examples: int) -> list[str]:
    """One paragraph for each kind of fault: its count, then its first cases."""
    by_fault: dict[Fault, list[Finding]] = {fault: [] for fault in Fault}
    for finding in findings:
        by_fault[finding.fault].append(finding)
    paragraphs = []
    for fault, cases in by_fault.items():
        if cases:
            lines = [f"{fault.value}: {len(cases):,}", *map(str, cases[:examples])]
            if len(cases) > examples:
                lines.append(f"and {len(cases) - examples:,} more")
            paragraphs.append("\n  ".join(lines))
    return paragraphs
