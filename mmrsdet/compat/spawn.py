"""A process started by spawn begins without our operators, and fails as it unpickles a dataset.

multiprocessing sends the child a dictionary before anything else. An entry that imports this
package as it is unpickled gets there first, whoever wrote the dataset or the script.
"""

import importlib
from multiprocessing import spawn
from typing import Any

from mmrsdet.compat.operators import are_supplied


class _ImportRepairs:
    def __reduce__(self) -> tuple[Any, ...]:
        return importlib.import_module, (__package__,)


def repair() -> None:
    if not are_supplied():
        return
    original = spawn.get_preparation_data

    def get_preparation_data(name: str) -> dict[str, Any]:
        return {**original(name), "mmrsdet": _ImportRepairs()}

    spawn.get_preparation_data = get_preparation_data
