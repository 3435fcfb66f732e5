"""mmdet and mmengine call deprecated functions, and users can do nothing about the warnings."""

import warnings


def repair() -> None:
    for message in (
        "pkg_resources is deprecated",
        "torch.meshgrid: in an upcoming release",
        r"`torch\.(cuda\.amp|jit)\.",
        "Setting `?(OMP|MKL)_NUM_THREADS",
    ):
        warnings.filterwarnings("ignore", message)
