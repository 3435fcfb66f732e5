"""One table, written for a terminal, Markdown, CSV or LaTeX. Every cell stays text."""

import csv
import io
import re
from dataclasses import dataclass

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
    notes: list[str]

    def text(self) -> str:
        lines = ["  ".join(row).rstrip() for row in _aligned(self._cells())]
        lines.insert(1, "-" * max(map(len, lines)))
        return "\n".join([*lines, *self.notes])

    def markdown(self) -> str:
        cells = [list(map(_escape_markdown, row)) for row in self._cells()]
        cells.insert(1, [":--", *["--:"] * (len(self.header) - 1)])
        lines = [f"| {' | '.join(row)} |" for row in _aligned(cells)]
        return "\n".join([*lines, "", *map(_escape_markdown, self.notes)])

    def csv(self) -> str:
        """The notes go in a last column, which keeps the file rectangular."""
        output = io.StringIO()
        notes = ["notes", " ".join(self.notes), *[""] * len(self.rows)]
        csv.writer(output, lineterminator="\n").writerows(
            [_defuse_formula(cell) for cell in (*row, note)]
            for row, note in zip(self._cells(), notes, strict=False)
        )
        return output.getvalue().rstrip("\n")

    def latex(self) -> str:
        """Needs the booktabs package."""
        cells = [[cell.translate(_LATEX_ESCAPES) for cell in row] for row in self._cells()]
        # After \\ or a rule, LaTeX would take a leading [ or * for an argument.
        cells = [[f"{{{name}}}", *figures] for name, *figures in cells]
        header, *rows = (rf"    {' & '.join(row)} \\" for row in _aligned(cells))
        return "\n".join(
            [
                r"\begin{table}",
                r"  \centering",
                rf"  \caption{{{' '.join(self.notes).translate(_LATEX_ESCAPES)}}}",
                rf"  \begin{{tabular}}{{l{'r' * (len(self.header) - 1)}}}",
                *(r"    \toprule", header, r"    \midrule", *rows, r"    \bottomrule"),
                r"  \end{tabular}",
                r"\end{table}",
            ]
        )

    def _cells(self) -> list[list[str]]:
        return [
            ["".join(c if c.isprintable() else " " for c in cell) for cell in row]
            for row in (self.header, *self.rows)
        ]


def _aligned(cells: list[list[str]]) -> list[list[str]]:
    first, *widths = (max(map(len, column)) for column in zip(*cells, strict=True))
    return [[name.ljust(first), *map(str.rjust, figures, widths)] for name, *figures in cells]


def _escape_markdown(text: str) -> str:
    # A bracket is harmless unless it opens a link.
    return re.sub(r"[\\`*_|<>&~$]|\](?=[(\[])", r"\\\g<0>", text)


def _defuse_formula(cell: str) -> str:
    is_formula = cell.lstrip().startswith(("=", "+", "-", "@")) and not _NUMBER.fullmatch(cell)
    return f"'{cell}" if is_formula else cell
