import csv
import io

from mmrsdet.tables import Table

AWKWARD = Table(
    ["Method", "AP"],
    [["=1+1", "-0.5"], ["a|b_c <i>[x](y)\n\x1b", "50.0"], ["[5%] & \\x^", "+1.0"]],
    ["Split: 100% #1."],
    best=[(1, 1)],
)


def test_terminal_columns_align_and_hold_no_control_characters():
    lines = AWKWARD.text().splitlines()
    assert len(lines) == 6 and len(set(map(len, lines[:5]))) == 1
    assert "\x1b" not in AWKWARD.text()


def test_markdown_escapes_names_and_bolds_the_best():
    assert r"| a\|b\_c \<i\>[x\](y)   | **50.0** |" in AWKWARD.markdown()


def test_csv_defuses_formulas_but_not_numbers():
    assert list(csv.reader(io.StringIO(AWKWARD.csv()))) == [
        ["Method", "AP", "notes"],
        ["'=1+1", "-0.5", "Split: 100% #1."],
        ["a|b_c <i>[x](y)  ", "50.0", ""],
        ["[5%] & \\x^", "+1.0", ""],
    ]


def test_csv_keeps_a_name_that_looks_like_a_signed_number_as_text():
    assert Table(["Class", "Gain"], [["+5", "+5"]]).csv().splitlines()[1] == "'+5,+5,"


def test_latex_escapes_names_and_notes():
    latex = AWKWARD.latex()
    assert r"{[5\%] \& \textbackslash{}x\textasciicircum{}}" in latex
    assert r"\caption{Split: 100\% \#1.}" in latex
    assert r"\textbf{50.0} \\" in latex


def test_wide_characters_keep_the_columns_straight():
    assert Table(["name", "AP"], [["飞机", "1"]]).text().splitlines()[::2] == [
        "name  AP",
        "飞机   1",
    ]
