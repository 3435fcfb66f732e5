"""A Sphinx extension that lists the registered types, and asks every name for a docstring."""

from inspect import cleandoc
from textwrap import indent
from typing import Any

from docutils.nodes import Node
from sphinx.application import Sphinx
from sphinx.ext.napoleon import GoogleDocstring
from sphinx.util import logging
from sphinx.util.docutils import SphinxDirective
from sphinx.util.inspect import signature, stringify_signature

from mmrsdet.cli.process import import_plugin


class RegisteredTypes(SphinxDirective):
    """Ours in the registries of mmdet that the argument names, under the names that configs use."""

    required_arguments = 1
    final_argument_whitespace = True

    def run(self) -> list[Node]:
        from mmdet import registry

        entries = [
            describe(name, kind)
            for each in self.arguments[0].split()
            for name, kind in sorted(getattr(registry, each).module_dict.items())
            if kind.__module__.startswith("mmrsdet.")
        ]
        return self.parse_text_to_nodes("\n".join(entries))


def describe(name: str, kind: Any) -> str:
    """A class, or a function that builds one, in reStructuredText."""
    if not kind.__doc__:
        warn_of(name)
    text = str(GoogleDocstring(cleandoc(kind.__doc__ or "")))
    arguments = stringify_signature(signature(kind), show_annotation=False)
    if bases := [base for base in getattr(kind, "__mro__", ())[1:] if is_openmmlabs(base)]:
        package = bases[0].__module__.partition(".")[0]
        text += f"\n\nIt extends {package}'s `{bases[0].__name__}`."
    return f".. py:class:: {name}{arguments}\n\n{indent(text, '   ')}\n"


def is_openmmlabs(kind: type) -> bool:
    return kind.__module__.startswith(("mmcv.", "mmdet.", "mmengine."))


def require_docstring(app: Sphinx, what: str, name: str, value: Any, _: Any, lines: list) -> None:
    if what not in ("class", "exception", "function", "method"):
        return
    # A dataclass with no docstring is given its signature as one.
    if not any(lines) or lines[0].startswith(f"{value.__name__}("):
        warn_of(name)


def warn_of(name: str) -> None:
    logging.getLogger(__name__).warning(f"{name} is in the reference; give it a docstring")


def setup(app: Sphinx) -> None:
    import_plugin()
    app.add_directive("registered-types", RegisteredTypes)
    app.connect("autodoc-process-docstring", require_docstring)
