"""Starting Numba, which is most of the time that a command takes on small files."""

import sys

_BLAS = "scipy.linalg.cython_blas"


def start_numba() -> None:
    """Load a first kernel. Numba then looks for SciPy's BLAS, which no kernel of ours calls.

    That would import all of scipy.linalg, a quarter of a small command's time, so it is hidden.
    """
    from mmrsdet.geometry import Upright, overlapping_pairs

    # None in sys.modules makes an import fail at once.
    is_hidden = sys.modules.setdefault(_BLAS, None) is None  # type: ignore[arg-type]
    try:
        overlapping_pairs(Upright([0, 0, 1, 1]), Upright([0, 0, 1, 1]))
    finally:
        if is_hidden:
            del sys.modules[_BLAS]
