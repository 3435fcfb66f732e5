"""The commands and the Python that the docs show, against the real parser and the real modules."""

import ast
import re
import shlex
from collections.abc import Iterator
from importlib import import_module
from pathlib import Path

import pytest

from mmrsdet.cli import COMMANDS, main
from mmrsdet.engine.config import SHIPPED_CONFIGS
from tests.runs import CHECKOUT

PAGES = [
    page
    for pattern in ("README.md", "data/README.md", "configs/*/README.md", "docs/**/*.md")
    for page in sorted(CHECKOUT.glob(pattern))
]


def blocks(page: Path, *languages: str) -> list[str]:
    fenced = re.findall(r"^```(\S*)\n(.*?)^```$", page.read_text("utf-8"), flags=re.M | re.S)
    return [text for language, text in fenced if language in languages]


def commands(page: Path) -> Iterator[list[str]]:
    """The arguments of each `mmrsdet` command, also after `&&`, variables or `python -m`."""
    for text in blocks(page, "", "sh", "bash", "console"):
        for line in re.split(r"\n|&&| \| | > ", text.replace("\\\n", " ")):
            if found := re.match(r"\s*(?:\$ |\w+=\S+ |.* -m )*mmrsdet ([a-z-]+(?: .*)?)$", line):
                yield shlex.split(found[1], comments=True)


def each_page(test):
    return pytest.mark.parametrize("page", PAGES, ids=lambda p: str(p.relative_to(CHECKOUT)))(test)


def test_commands_are_found_in_every_form(tmp_path):
    (page := tmp_path / "page.md").write_text(
        "```sh\nA=1 mmrsdet train a \\\n  --fp32 && mmrsdet test 'b c'  # why\n"
        "torchrun -m mmrsdet doctor\nmim train mmrsdet d\n```\n```python\nmmrsdet e\n```\n"
    )
    assert list(commands(page)) == [["train", "a", "--fp32"], ["test", "b c"], ["doctor"]]


@each_page
def test_the_parser_accepts_every_command(page, monkeypatch):
    parsed = []
    for name in COMMANDS:
        monkeypatch.setattr(f"mmrsdet.cli.{name.replace('-', '_')}.run", parsed.append)
    shown = [arguments for arguments in commands(page) if "--help" not in arguments]
    for arguments in shown:
        main(arguments)
    assert len(parsed) == len(shown)


@each_page
def test_every_shipped_config_that_is_named_exists(page):
    name = r"(?<![\w{}./-])[a-z][a-z0-9-]*_[a-z0-9]+_(?:nwpu|dior|rsod|dota|hrsc|ssdd)\b(?!\.py)"
    named = set(re.findall(name, page.read_text("utf-8")))
    assert named <= {path.stem for path in SHIPPED_CONFIGS.glob("*/*.py")}


@each_page
def test_every_name_that_the_python_imports_exists(page):
    nodes = (node for text in blocks(page, "python") for node in ast.walk(ast.parse(text)))
    missing = [
        f"{node.module}.{alias.name}"
        for node in nodes
        if isinstance(node, ast.ImportFrom) and str(node.module).startswith("mmrsdet.")
        for alias in node.names
        if not hasattr(import_module(node.module), alias.name)
    ]
    assert not missing
