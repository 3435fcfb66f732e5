"""Peak memory of `mmrsdet detect` on 16-bit GeoTIFFs of growing size, filled with NWPU images.

The largest default scene takes 2.4 GB in the temporary folder.
"""

import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
import rasterio
import scene_mosaics
from scene_mosaics import mosaics, write_scene


def peak_bytes(command: list[str]) -> int:
    process = subprocess.Popen(command, stdout=sys.stderr)
    _, status, usage = os.wait4(process.pid, 0)
    if status:
        sys.exit("mmrsdet detect failed")
    # Kilobytes on Linux, bytes on macOS.
    return usage.ru_maxrss * (1 if sys.platform == "darwin" else 1024)


def main() -> None:
    parser = scene_mosaics.parser(__doc__)
    parser.add_argument("--sides", type=int, nargs="+", default=[5000, 20000])
    arguments = parser.parse_args()
    [mosaic] = mosaics(arguments.data_root, arguments.split, count=25)
    eleven_bits = mosaic.pixels.astype(np.uint16) * 8
    rows = ["| Scene | File | Peak memory | Time |", "|---|---|---|---|"]
    for side in arguments.sides:
        with tempfile.TemporaryDirectory() as folder:
            scene = Path(folder, "scene.tif")
            # A child's peak counts from its parent's, which must therefore stay the smaller.
            with rasterio.Env(GDAL_CACHEMAX=32 << 20):
                write_scene(scene, eleven_bits, (side, side), photometric="RGB")
            command = [sys.executable, "-m", "mmrsdet", "detect", scene]
            command += ["--checkpoint", arguments.model]
            command += ["--out", Path(folder, "out.gpkg"), "--preview", Path(folder, "out.jpg")]
            start = time.perf_counter()
            peak = peak_bytes(command)
            seconds, size = time.perf_counter() - start, scene.stat().st_size
        rows.append(f"| {side:,}² | {size / 1e9:.2f} GB | {peak / 1e9:.2f} GB | {seconds:.0f} s |")
    print("\n".join(rows))


if __name__ == "__main__":
    main()
