"""`make docs` checks that the reference's names exist. This checks that it lacks none."""

import re

from tests.runs import CHECKOUT


def test_every_name_that_a_page_imports_is_in_the_reference():
    pages = [CHECKOUT / "README.md", *(CHECKOUT / "docs").rglob("*.md")]
    text = "\n".join(page.read_text(encoding="utf-8") for page in pages)
    imported = {
        f"{module}.{name.strip()}"
        for module, names in re.findall(r"^from (mmrsdet[\w.]*) import ([\w, ]+)", text, re.M)
        for name in names.split(",")
    }
    listed = set(re.findall(r"^\.\. auto\w+:: ([\w.]+)", text, re.M))
    assert imported and not imported - listed
