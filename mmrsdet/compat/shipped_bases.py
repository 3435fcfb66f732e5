"""`mmrsdet::` and `mmdet::` bases, found by their paths.

mmengine knows such bases for a fixed list of packages. For each of mmdet's, it also imports
pkg_resources afresh and reads a hundred metafiles, which takes far longer than the config.
"""

from pathlib import Path

import mmdet
from mmengine.config import Config

from mmrsdet import CONFIGS

FOLDERS = {"mmdet": Path(mmdet.__file__).parent / ".mim/configs", "mmrsdet": Path(CONFIGS)}


def repair() -> None:
    locate = Config._get_cfg_path

    def locate_by_path(cfg_path: str, filename: str) -> tuple[str, str | None]:
        package, _, inside = cfg_path.partition("::")
        if package == "mmrsdet":
            # No scope of our own: everything is registered in mmdet's.
            return str(FOLDERS[package] / inside), None
        if package == "mmdet" and (FOLDERS[package] / inside).is_file():
            return str(FOLDERS[package] / inside), package
        return locate(cfg_path, filename)

    Config._get_cfg_path = staticmethod(locate_by_path)  # type: ignore[method-assign]
