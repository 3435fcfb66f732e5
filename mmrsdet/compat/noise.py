"""mmdet and mmengine call deprecated functions, and users can do nothing about the warnings."""

import logging
import warnings

from mmengine.logging import MMLogger


def _is_noise(record: logging.LogRecord) -> bool:
    return str(record.msg).startswith(('"FileClient" will be', '"HardDiskBackend" is the alias'))


def repair() -> None:
    # mmengine's loggers are not in logging's registry, so the filter goes on their class.
    keep = MMLogger.filter
    MMLogger.filter = lambda logger, record: not _is_noise(record) and keep(logger, record)
    for message in (
        ".* instance named of .* has been created",
        "pkg_resources is deprecated",
        "torch.meshgrid: in an upcoming release",
        r"`torch\.(cuda\.amp|jit)\.",
        "Setting `?(OMP|MKL)_NUM_THREADS",
    ):
        warnings.filterwarnings("ignore", message)
