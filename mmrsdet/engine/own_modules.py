"""Import the modules that a config names, which may lie beside it."""

import os
import sys
from importlib import invalidate_caches
from importlib.machinery import PathFinder

from mmengine.config import Config
from mmengine.utils import import_modules_from_strings

from mmrsdet.errors import InputError
from mmrsdet.settings.tree import own_imports

# Where they were found. A copy of the config in another folder, as a sweep's is, needs this.
FOLDERS_KEY = "module_folders"


def import_own_modules(config: Config, files: list[str]) -> None:
    """`files` are the config and its bases. The current folder is looked in last."""
    if not config.get("custom_imports"):
        return
    beside = (os.path.dirname(os.path.abspath(file)) for file in files)
    folders = list(dict.fromkeys([*config.get(FOLDERS_KEY, ()), *beside, os.getcwd()]))
    invalidate_caches()
    found = (_make_importable(name.partition(".")[0], folders) for name in own_imports(config))
    if used := list(dict.fromkeys(filter(None, found))):
        config[FOLDERS_KEY] = used
    try:
        import_modules_from_strings(**config.custom_imports)
    except Exception as error:
        raise InputError(
            f"{config.filename} cannot import its custom_imports ({error.__context__ or error}); "
            "correct the module, and put it beside the config or install it"
        ) from error


def _make_importable(package: str, folders: list[str]) -> str | None:
    for folder in folders:
        if (spec := PathFinder.find_spec(package, [folder])) is None:
            continue
        loaded = getattr(sys.modules.get(package), "__file__", None)
        if spec.origin and loaded and os.path.realpath(loaded) != os.path.realpath(spec.origin):
            raise InputError(f"{spec.origin} has the same name as {loaded}; rename it")
        if folder not in sys.path:
            # At the end, where the user's other files cannot hide an installed library.
            sys.path.append(folder)
        return folder
    return None
