"""Sphinx's settings. `make docs` builds from the top of the checkout, so that a relative link
means the same in the site as on a git host.
"""

import sys
from pathlib import Path

import mmrsdet

sys.path.append(str(Path(__file__).parent / "reference"))

project = "mmrsdet"
release = mmrsdet.__version__
extensions = [
    "myst_parser",
    "sphinx.ext.autodoc",
    "sphinx.ext.napoleon",
    "sphinx_argparse_cli",
    "from_code",
]

root_doc = "docs/index"
include_patterns = ["docs/**.md", "configs/*/README.md", "data/README.md", "CHANGELOG.md"]
# Not even searched, as they may hold thousands of files.
exclude_patterns = [".*", "**/.*", "build", "data/*/*", "work_dirs"]
myst_heading_anchors = 6
highlight_language = "none"
smartquotes = False

# Docstrings put code between single backticks, as Markdown does.
default_role = "code"
autodoc_default_options = {"undoc-members": True}
autodoc_inherit_docstrings = False
autodoc_member_order = "bysource"
autodoc_preserve_defaults = True
python_use_unqualified_type_names = True
maximum_signature_line_length = 88
toc_object_entries_show_parents = "hide"

html_theme = "furo"
html_title = f"mmrsdet {release}"
html_copy_source = False
html_show_copyright = False
