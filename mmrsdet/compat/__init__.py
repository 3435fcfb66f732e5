"""Repairs of upstream packages, one a file. Importing this package applies them all."""

from mmrsdet.compat import operators, spawn

for _module in (operators, spawn):
    _module.repair()
