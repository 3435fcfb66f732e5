"""One table, written for a terminal, Markdown, CSV or LaTeX. Every cell stays text."""

import csv
import io
import re
from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass

from rich.cells import cell_len

_LATEX_ESCAPES = str.maketrans(
    {character: f"\\{character}" for character in "&%$#_{}"}
    | {"\\": r"\textbackslash{}", "~": r"\textasciitilde{}", "^": r"\textasciicircum{}"}
    | {"<": r"\textless{}", ">": r"\textgreater{}", "|": r"\textbar{}"}
)
_NUMBER = re.compile(r"[+-]?\d+(\.\d+)?")


@dataclass(frozen=True)
class Table:
    """The first column holds names and the others figures. `notes` say what the figures mean."""

    header: list[str]
    rows: list[list[str]]
    notes: Sequence[str] = ()
    # Row and column of the cells that Markdown and LaTeX set in bold.
    best: Collection[tuple[int, int]] = ()

    def text(self) -> str:
        lines = ["  ".join(row).rstrip() for row in _aligned(self._cells())]
        lines.insert(1, "-" * max(map(cell_len, lines)))
        return "\n".join([*lines, *map(_printable, self.notes)])

    def markdown(self) -> str:
        cells = self._marked_up(_escape_markdown, "**{}**")
        cells.insert(1, [":--", *["--:"] * (len(self.header) - 1)])
        lines = [f"| {' | '.join(row)} |" for row in _aligned(cells)]
        return "\n".join([*lines, "", _escape_markdown(self._note())])

    def csv(self) -> str:
        """The notes go in a last column, which keeps the file rectangular."""
        output = io.StringIO()
        notes = ["notes", self._note(), *[""] * len(self.rows)]
        csv.writer(output, lineterminator="\n").writerows(
            [as_csv_cell(name), *map(_as_figure, figures), as_csv_cell(note)]
            for (name, *figures), note in zip(self._cells(), notes, strict=False)
        )
        return output.getvalue().rstrip("\n")

    def latex(self) -> str:
        """Needs the booktabs package."""
        cells = self._marked_up(_escape_latex, r"\textbf{{{}}}")
        # After \\ or a rule, LaTeX would take a leading [ or * for an argument.
        cells = [[f"{{{name}}}", *figures] for name, *figures in cells]
        header, *rows = (rf"    {' & '.join(row)} \\" for row in _aligned(cells))
        return "\n".join(
            [
                r"\begin{table}",
                r"  \centering",
                rf"  \caption{{{_escape_latex(self._note())}}}",
                rf"  \begin{{tabular}}{{l{'r' * (len(self.header) - 1)}}}",
                *(r"    \toprule", header, r"    \midrule", *rows, r"    \bottomrule"),
                r"  \end{tabular}",
                r"\end{table}",
            ]
        )

    def _cells(self) -> list[list[str]]:
        return [list(map(_printable, row)) for row in (self.header, *self.rows)]

    def _note(self) -> str:
        return _printable(" ".join(self.notes))

    def _marked_up(self, escape: Callable[[str], str], bold: str) -> list[list[str]]:
        cells = [list(map(escape, row)) for row in self._cells()]
        for row, column in self.best:
            cells[row + 1][column] = bold.format(cells[row + 1][column])
        return cells


def _printable(text: str) -> str:
    return "".join(character if character.isprintable() else " " for character in text)


def _escape_latex(text: str) -> str:
    return text.translate(_LATEX_ESCAPES)


def _aligned(cells: list[list[str]]) -> list[list[str]]:
    widths = [max(map(cell_len, column)) for column in zip(*cells, strict=True)]
    gaps = [
        [" " * (w - cell_len(cell)) for cell, w in zip(row, widths, strict=True)] for row in cells
    ]
    return [
        [row[0] + gap[0], *map(str.__add__, gap[1:], row[1:])]
        for row, gap in zip(cells, gaps, strict=True)
    ]


def as_markdown_text(text: str) -> str:
    """For within a line."""
    return _escape_markdown(_printable(text))


def _escape_markdown(text: str) -> str:
    # A bracket is harmless unless it opens a link.
    return re.sub(r"[\\`*_|<>&~$]|\](?=[(\[])", r"\\\g<0>", text)


def as_csv_cell(cell: object) -> object:
    """A spreadsheet shows NaN as empty, and does not run a name as a formula."""
    if not isinstance(cell, str):
        return cell if cell == cell else ""
    is_formula = cell.startswith(("\t", "\r")) or cell.lstrip().startswith(("=", "+", "-", "@"))
    return f"'{cell}" if is_formula else cell


def _as_figure(cell: str) -> object:
    return cell if _NUMBER.fullmatch(cell) else as_csv_cell(cell)
