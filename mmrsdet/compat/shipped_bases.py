"""mmengine knows `PACKAGE::` bases for a fixed list of packages. This adds `mmrsdet::`."""

from mmengine.config import Config

from mmrsdet import CONFIGS

PREFIX = "mmrsdet::"


def repair() -> None:
    locate = Config._get_cfg_path

    def locate_ours_too(cfg_path: str, filename: str) -> tuple[str, str | None]:
        if cfg_path.startswith(PREFIX):
            # No scope of our own: everything is registered in mmdet's.
            return CONFIGS + cfg_path.removeprefix(PREFIX), None
        return locate(cfg_path, filename)

    Config._get_cfg_path = staticmethod(locate_ours_too)  # type: ignore[method-assign]
