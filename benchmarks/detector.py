"""Times training and inference against stock MMDetection, through mmengine's runner.

    python -m benchmarks.detector NWPU_FOLDER [--works NAME ...] [--device cuda]

Each side runs in a process of its own, in turn, on the same weights and images. On the CPU the
peer needs a compiled mmcv (see docs/speed.md). On CUDA it runs under AMP.
"""

import argparse
import os
import statistics
import tempfile
from concurrent.futures import ProcessPoolExecutor
from multiprocessing import get_context
from typing import Any

from benchmarks.detector_runs import WORKS, convolution_rates, count_flops, measure, save_weights


def in_new_process(function: Any, *arguments: Any) -> Any:
    with ProcessPoolExecutor(1, get_context("spawn")) as process:
        return process.submit(function, *arguments).result()


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data_root")
    parser.add_argument("--works", nargs="+", choices=WORKS, default=list(WORKS))
    parser.add_argument("--sides", nargs="+", choices=["fp32", "auto"], default=["fp32", "auto"])
    parser.add_argument("--device", choices=["cpu", "cuda"], default="cpu")
    parser.add_argument("--steps", type=int, default=5, help="timed steps, after one to warm up")
    parser.add_argument("--floor", action="store_true", help="add the distance from the floor")
    arguments = parser.parse_args()
    if arguments.device == "cpu":
        os.environ["CUDA_VISIBLE_DEVICES"] = ""
    rates = in_new_process(convolution_rates, arguments.device) if arguments.floor else {}
    for side, rate in rates.items():
        print(f"Best convolution rate, {side}: {rate / 1e9:.0f} GFLOP/s")

    print(f"{'work':18}{'side':7}{'median s':>9}{'speed-up':>10}{'peak MB':>9}{'/ floor':>9}")
    for name in arguments.works:
        with tempfile.TemporaryDirectory() as folder:
            run = (WORKS[name], arguments.data_root, folder, arguments.steps)
            in_new_process(save_weights, *run)
            flops = in_new_process(count_flops, *run) if rates else []
            for side in ("stock", *arguments.sides):
                seconds, megabytes = in_new_process(measure, side, *run)
                median = statistics.median(seconds)
                if side == "stock":
                    stock = median
                row = f"{name:18}{side:7}{median:9.3f}{stock / median:9.2f}x{megabytes:9.0f}"
                if side in rates:
                    row += f"{sum(seconds) / (sum(flops) / rates[side]):9.2f}"
                print(row, flush=True)


if __name__ == "__main__":
    main()
