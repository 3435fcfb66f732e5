"""CVAT's own XML, "CVAT for images 1.1": one file with the shapes of many images."""

from functools import cached_property
from pathlib import Path, PurePosixPath

from lxml import etree

from mmrsdet.annotations import outlines
from mmrsdet.annotations.findings import Fault, Finding
from mmrsdet.annotations.folders import all_files, by_name, images_among
from mmrsdet.annotations.names import Classes
from mmrsdet.annotations.per_image import Labels, PerImageSource
from mmrsdet.annotations.source import Partition
from mmrsdet.annotations.splits import part_named_in
from mmrsdet.annotations.voc import root_tag
from mmrsdet.annotations.voc_xml import MAX_COORDINATE, error_at, read_tree
from mmrsdet.errors import InputError

# Over a million boxes.
MAX_MIB = 256
_WITH_AREA = ("box", "ellipse", "polygon", "mask")
_DIFFICULT = etree.XPath("attribute[@name='difficult'][.='true' or .='1']")


class CVAT(PerImageSource):
    """Boxes and ellipses keep their rotation. The parts are the images' subsets, or their files."""

    SUFFIX = ".xml"

    @classmethod
    def claims(cls, file: Path) -> bool:
        return root_tag(file) == b"annotations"

    def scan(self) -> None:
        files = list(all_files(self.root))
        images = by_name(images_among(files))
        exports = [f for f in files if f.suffix.lower() == self.SUFFIX and self.claims(f)]
        self._part_of: dict[str, str | None] = {}
        self._declared: list[str] = []
        for file in exports:
            self._add_export(file, images)
        if not self.label_files:
            raise InputError(
                f"found no images in CVAT's XML in {self.root}; export as 'CVAT for images 1.1'"
            )
        self.add_unlabelled_neighbours(images_among(files))

    def _add_export(self, file: Path, images: dict[str, list[Path]]) -> None:
        root = read_tree(str(file), "annotations", "CVAT's <annotations>", MAX_MIB)
        if (track := root.find("track")) is not None:
            raise error_at(str(file), track, "these are tracks; export as 'CVAT for images 1.1'")
        for label in root.iterfind("meta//labels/label"):
            if label.findtext("type") != "tag" and (title := label.findtext("name", "").strip()):
                self._declared.append(title)
        for entry in root.iterfind("image"):
            written = PurePosixPath(entry.get("name", "").replace("\\", "/").lstrip("/"))
            if not written.name:
                raise error_at(str(file), entry, "<image> has no name; give it its file's")
            subset = entry.get("subset", "")
            image = self._find_image(file, written, subset, images.get(written.name, []))
            name = self.relative(image or file.parent / "images" / written)
            if name in self.label_files:
                problem = f"{name} is in {self.label_files[name]} already; list each image once"
                raise error_at(str(file), entry, problem)
            self.label_files[name] = str(file)
            self._part_of[name] = part_named_in(subset) or part_named_in(self.relative(file))
            self._parsed[name] = self._labels_in(entry, str(file))
            if image:
                self.image_files[name] = str(image)

    def _find_image(
        self, file: Path, written: PurePosixPath, subset: str, namesakes: list[Path]
    ) -> Path | None:
        for folder in (file.parent / "images" / subset, file.parent / "images", file.parent):
            if folder / written in namesakes:
                return folder / written
        found = [f for f in namesakes if f.parts[-len(written.parts) :] == written.parts]
        if len(found := found or namesakes) > 1:
            raise InputError(
                f"{file}: {written} could be {found[0]} or {found[1]}; put the images in a folder "
                "named images beside it"
            )
        return found[0] if found else None

    def _labels_in(self, entry: etree._Element, file: str) -> Labels:
        names, corners, difficult = list[str](), list[float](), []
        oriented, is_turned = {}, False
        for shape in entry.iterchildren(etree.Element):
            name = shape.get("label", "").strip()
            if shape.tag not in _WITH_AREA:
                if shape.tag != "tag":
                    self.notes.append(Finding(Fault.NO_AREA, file, f"{name}, a {shape.tag}"))
                continue
            if not name:
                raise error_at(file, shape, f"<{shape.tag}> has no label; write its class")
            if not self.given_classes.accept([name]):
                raise error_at(file, shape, self.given_classes.unknown(name))
            if shape.tag == "polygon":
                points = _numbers(shape, "points", file)
                box = outlines.extent(points)
                if self.oriented:
                    oriented[len(names)] = outlines.around(points)
            else:
                box = _unturned_box(shape, file)
                if shape.get("rotation") and (turn := _numbers(shape, "rotation", file)[0]) % 180:
                    oriented[len(names)], is_turned = outlines.of_turned_box(*box, turn), True
                    box = outlines.extent(oriented[len(names)])
            names.append(name)
            corners += box
            difficult.append(bool(_DIFFICULT(shape)))
        width, height = (int(_numbers(entry, side, file)[0]) for side in ("width", "height"))
        size = (width, height) if min(width, height) > 0 else (0, 0)
        labels = Labels(tuple(names), tuple(corners), tuple(difficult), size)
        return labels.with_outlines(oriented, is_turned)

    @cached_property
    def classes(self) -> Classes:
        if self.given_classes.names or not self._declared:
            return super().classes
        written = sorted({name for labels in self._parsed.values() for name in labels.classes})
        return Classes.found(self._declared + written)

    def own_partition(self) -> Partition | None:
        return self.partition_by(self._part_of, "subsets")

    def expected_image(self, name: str) -> str:
        return str(self.root / name)


def _unturned_box(shape: etree._Element, file: str) -> tuple[float, float, float, float]:
    def read(*names: str) -> list[float]:
        return [_numbers(shape, name, file)[0] for name in names]

    if shape.tag == "ellipse":
        x, y, across, down = read("cx", "cy", "rx", "ry")
        return x - across, y - down, x + across, y + down
    if shape.tag == "mask":
        x, y, width, height = read("left", "top", "width", "height")
        return x, y, x + width, y + height
    x1, y1, x2, y2 = read("xtl", "ytl", "xbr", "ybr")
    return x1, y1, x2, y2


def _numbers(element: etree._Element, name: str, file: str) -> list[float]:
    """An attribute's one number, or for `points` its x,y;x,y and so on."""
    text = element.get(name, "")
    try:
        numbers = list(map(float, text.replace(";", ",").split(",")))
    except ValueError:
        numbers = []
    is_whole = numbers and (len(numbers) % 2 == 0 if name == "points" else len(numbers) == 1)
    if not is_whole or not all(abs(number) < MAX_COORDINATE for number in numbers):
        example = "1,2;30,2;9,40" if name == "points" else "12.5"
        problem = f"{name} of <{element.tag}> is {text[:40]!r}; write it as in {example}"
        raise error_at(file, element, problem)
    return numbers
