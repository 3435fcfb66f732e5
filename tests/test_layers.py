"""Imports run one way."""

import ast
from pathlib import Path

import pytest

import mmrsdet

PACKAGE = Path(mmrsdet.__file__).parent
OPENMMLAB = ("mmcv", "mmdet", "mmengine")
REGISTRY = tuple(
    f"mmrsdet.{name}" for name in ("models", "datasets", "metrics", "engine", "plugin")
)
ABOVE_OPS = (*OPENMMLAB, *REGISTRY, "mmrsdet.compat", "mmrsdet.cli")
FORBIDDEN = {
    **dict.fromkeys(
        ("annotations", "geometry", "imagery", "scoring", "ensemble", "scenes", "runtime"),
        (*ABOVE_OPS, "torch", "torchvision", "mmrsdet.ops"),
    ),
    "ops": ABOVE_OPS,
    "settings": (*REGISTRY, "mmrsdet.compat", "mmrsdet.cli"),
    "compat": (*REGISTRY, "mmrsdet.cli"),
    **dict.fromkeys(
        ("models", "datasets", "metrics"), ("mmrsdet.engine", "mmrsdet.plugin", "mmrsdet.cli")
    ),
    "engine": ("mmrsdet.sweeps", "mmrsdet.cli"),
    "exporting": ("mmrsdet.sweeps", "mmrsdet.cli"),
    "automatic": ("mmrsdet.cli",),
    "sweeps": ("mmrsdet.cli",),
}


def imports(file):
    for node in ast.walk(ast.parse(file.read_text(encoding="utf-8"))):
        if isinstance(node, ast.Import | ast.ImportFrom):
            prefix = f"{node.module}." if isinstance(node, ast.ImportFrom) else ""
            yield from (prefix + alias.name for alias in node.names)


@pytest.mark.parametrize("layer", FORBIDDEN)
def test_a_layer_imports_nothing_above_it(layer):
    above = tuple(f"{name}." for name in FORBIDDEN[layer])
    found = [
        (file.name, name) for file in (PACKAGE / layer).rglob("*.py") for name in imports(file)
    ]
    assert found
    assert [pair for pair in found if f"{pair[1]}.".startswith(above)] == []
