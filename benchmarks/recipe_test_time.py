"""Score one checkpoint of the recipe's search on val, under each setting that needs no training.

python -m benchmarks.recipe_test_time CONFIG CHECKPOINT --data-root DIR
"""

import argparse
import sys
import tempfile
from pathlib import Path

import torch

from mmrsdet.compat.checkpoints import load_from_disk
from mmrsdet.engine import runs
from mmrsdet.engine.config import read_config, set_data_root
from mmrsdet.scoring.report import percent
from mmrsdet.tables import Table

SETTINGS = {
    "As trained": {},
    "Without averaged weights": {},
    "Soft-NMS": {"model.test_cfg.rcnn.nms.type": "soft_nms"},
    "Larger images, 1,088 x 704": {"test_dataloader.dataset.pipeline.1.scale": (1088, 704)},
    "Four views": {"model.test_cfg.views": 4},
    "Four views and Soft-NMS": {
        "model.test_cfg.views": 4,
        "model.test_cfg.rcnn.nms.type": "soft_nms",
    },
}


def last_weights(checkpoint: Path, folder: str) -> Path:
    """EMAHook saves the average as the state_dict, and the optimiser's weights in its place."""
    saved, path = load_from_disk(checkpoint), Path(folder, "last.pth")
    weights = saved["ema_state_dict"]
    del weights["steps"]
    torch.save({"state_dict": weights, "meta": saved["meta"]}, path)
    return path


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("config")
    parser.add_argument("checkpoint", type=Path)
    parser.add_argument("--data-root", required=True)
    arguments = parser.parse_args()
    rows = []
    with tempfile.TemporaryDirectory() as folder:
        for title, settings in SETTINGS.items():
            config = read_config(arguments.config, settings | {"work_dir": folder})
            config.log_level = "ERROR"
            set_data_root(config, arguments.data_root)
            checkpoint = arguments.checkpoint
            if title == "Without averaged weights":
                checkpoint = last_weights(checkpoint, folder)
            metrics = runs.test(config, checkpoint)
            rows.append([title, *(percent(metrics[f"iou/{k}"]) for k in ("mAP", "AP50", "AP75"))])
            print(*rows[-1], file=sys.stderr, flush=True)
    print(Table(["Setting", "mAP", "AP50", "AP75"], rows).markdown())


if __name__ == "__main__":
    main()
