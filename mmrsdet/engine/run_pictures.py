"""The two pictures that a run leaves: its first images as the network sees them, and its curves."""

from pathlib import Path
from typing import Any

import numpy as np
from mmengine.dist import master_only
from mmengine.hooks import Hook
from mmengine.runner import Runner
from PIL import Image, ImageOps

from mmrsdet.drawing import class_colours, draw_boxes, sheet_of
from mmrsdet.files import atomic_path
from mmrsdet.models.instances import to_shapes

BATCH, CURVES = "batch.jpg", "curves.png"
PANELS, COLUMNS, PANEL = 8, 4, 360
# Kept in the checkpoints, so that a resumed run draws its whole history.
_HISTORY = "curves"
_MOST_POINTS = 400
_SCORES = {"iou/mAP": "mAP", "iou/AP50": "AP50", "coco/bbox_mAP": "mAP", "coco/bbox_mAP_50": "AP50"}


class RunPicturesHook(Hook):
    def before_train(self, runner: Runner) -> None:
        self.panels: list[Image.Image] = []
        self.losses: list[float] = []
        self.history = runner.message_hub.get_info(_HISTORY) or {"loss": [], "scores": []}
        runner.message_hub.update_info(_HISTORY, self.history)

    @master_only
    def before_train_iter(self, runner: Runner, batch_idx: int, data_batch: Any = None) -> None:
        if len(self.panels) < PANELS and isinstance(data_batch.get("inputs"), list):
            pairs = zip(data_batch["inputs"], data_batch["data_samples"], strict=True)
            self.panels += (_panel(*pair) for pair in list(pairs)[: PANELS - len(self.panels)])
            if len(self.panels) == PANELS:
                _save_sheet(self.panels, Path(runner.log_dir, BATCH))

    @master_only
    def after_train_iter(
        self, runner: Runner, batch_idx: int, data_batch: Any = None, outputs: Any = None
    ) -> None:
        self.losses.append(runner.message_hub.get_scalar("train/loss").current())
        if len(self.losses) >= runner.iter / _MOST_POINTS * 10:
            self.history["loss"].append([runner.iter + 1, float(np.mean(self.losses))])
            self.losses.clear()

    @master_only
    def after_val_epoch(self, runner: Runner, metrics: Any = None) -> None:
        shown = {name: float(metrics[key]) for key, name in _SCORES.items() if key in metrics}
        self.history["scores"].append([runner.iter, shown])
        _save_curves(self.history, Path(runner.log_dir, CURVES))

    @master_only
    def after_train(self, runner: Runner) -> None:
        if 0 < len(self.panels) < PANELS:
            _save_sheet(self.panels, Path(runner.log_dir, BATCH))
        _save_curves(self.history, Path(runner.log_dir, CURVES))


def _panel(pixels: Any, sample: Any) -> Image.Image:
    """The targets in their classes' colours."""
    bgr = pixels[:3].expand(3, -1, -1).permute(1, 2, 0).float().clamp(0, 255).byte().numpy()
    image = ImageOps.contain(Image.fromarray(bgr[..., ::-1].copy()), (PANEL - 4, PANEL - 4))
    targets = sample.gt_instances
    scale = image.width / bgr.shape[1]
    shapes = to_shapes(targets.bboxes).scaled(scale, scale)
    return draw_boxes(image, shapes, class_colours(targets.labels.numpy()))


def _save_sheet(panels: list[Image.Image], path: Path) -> None:
    with atomic_path(path) as partial:
        sheet_of(panels, COLUMNS, (PANEL, PANEL), "white").save(partial, quality=90)


def _save_curves(history: dict[str, list], path: Path) -> None:
    from matplotlib.figure import Figure

    scores = history["scores"]
    figure = Figure(figsize=(4.5 * (1 + bool(scores)), 3.2), layout="constrained")
    loss, *validation = figure.subplots(1, 1 + bool(scores), squeeze=False)[0]
    loss.plot(*np.reshape(history["loss"], (-1, 2)).T)
    loss.set(xlabel="Step", ylabel="Training loss", ylim=0)
    for axes in validation:
        for name in scores[0][1]:
            points = [(step, 100 * figures[name]) for step, figures in scores]
            axes.plot(*zip(*points, strict=True), marker="o", label=name)
        axes.set(xlabel="Step", ylabel="Validation (%)", xlim=loss.get_xlim(), ylim=(0, 100))
        axes.grid(alpha=0.3)
        if scores[0][1]:
            axes.legend(loc="lower right")
    with atomic_path(path) as partial:
        figure.savefig(partial, dpi=120)
