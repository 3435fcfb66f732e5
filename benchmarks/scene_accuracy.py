"""mAP on mosaics of NWPU images: stitched by mmrsdet, stitched by SAHI, and image by image.

Each image is resized as the test pipeline would before it is laid in a mosaic, so that all three
see the same pixels. SAHI gets the same model, tiles and overlap, and several of its settings.
"""

import hashlib
import tempfile
from collections.abc import Callable
from dataclasses import replace
from pathlib import Path

import cv2
import numpy as np
import scene_mosaics
from sahi.models.base import DetectionModel
from sahi.predict import get_sliced_prediction
from sahi.prediction import ObjectPrediction
from scene_mosaics import Mosaic, mosaics, write_scene

from mmrsdet.annotations.arrays import Detections
from mmrsdet.annotations.coco import read_truth
from mmrsdet.engine.inference import load_detector
from mmrsdet.engine.model_files import config_of, find_checkpoint
from mmrsdet.engine.scene_detector import tile_detector
from mmrsdet.scenes.detector import Found, TileDetector
from mmrsdet.scenes.options import SceneOptions
from mmrsdet.scenes.scene import detect_scene, tiling_for
from mmrsdet.scoring import evaluate
from mmrsdet.settings.tree import sections

# SAHI's default, its choice for low score thresholds, and the mixture of the two.
SAHI_SETTINGS = [("GREEDYNMM", "IOS"), ("NMS", "IOU"), ("NMS", "IOS")]


def remembering(detect: Callable) -> Callable:
    """Every method cuts the same grid, so each tile needs the model only once."""
    known = {}

    def detect_once(pixels: np.ndarray) -> Found:
        key = hashlib.sha1(pixels.tobytes()).digest(), pixels.shape
        if key not in known:
            known[key] = detect(np.ascontiguousarray(pixels))
        return known[key]

    return detect_once


class SahiModel(DetectionModel):
    """Hands SAHI our model's boxes, so that only the stitching differs."""

    def __init__(self, detector: TileDetector) -> None:
        super().__init__(confidence_threshold=0, load_at_init=False, device="cpu")
        self.detector = detector

    def perform_inference(self, image: np.ndarray) -> None:
        # SAHI also shows the model the whole scene, which a test pipeline would shrink.
        scale = min(*np.divide(self.detector.tile, image.shape[1::-1]), 1)
        found = self.detector.detect(cv2.resize(image, None, fx=scale, fy=scale))
        self._original_predictions = found._replace(boxes=found.boxes / scale)

    def _create_object_prediction_list_from_original_predictions(
        self, shift_amount_list: list, full_shape_list: list
    ) -> None:
        place = dict(
            shift_amount=np.ravel(shift_amount_list).tolist(),
            full_shape=np.ravel(full_shape_list).tolist(),
        )
        rows = zip(*(column.tolist() for column in self._original_predictions), strict=True)
        self._object_prediction_list_per_image = [
            [
                ObjectPrediction(box, label, self.detector.classes[label], score=score, **place)
                for box, score, label in rows
                if box[2] > box[0] and box[3] > box[1]
            ]
        ]


def separately(mosaic: Mosaic, detector: TileDetector) -> Found:
    parts = []
    for x1, y1, x2, y2 in mosaic.places:
        found = detector.detect(mosaic.pixels[y1:y2, x1:x2])
        parts.append(found._replace(boxes=np.add(found.boxes, (x1, y1, x1, y1))))
    return Found.join(parts)


def by_mmrsdet(mosaic: Mosaic, detector: TileDetector) -> Found:
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "mosaic.tif")
        write_scene(path, mosaic.pixels, mosaic.pixels.shape[1::-1])
        return detect_scene(path, detector, min_score=0).found


def by_sahi(mosaic: Mosaic, detector: TileDetector, merging: str, measure: str) -> Found:
    overlap = tiling_for(detector, SceneOptions()).overlap
    width, height = detector.tile
    objects = get_sliced_prediction(
        mosaic.pixels,
        SahiModel(detector),
        slice_width=width,
        slice_height=height,
        # SAHI rounds down.
        overlap_width_ratio=(overlap + 0.5) / width,
        overlap_height_ratio=(overlap + 0.5) / height,
        postprocess_type=merging,
        postprocess_match_metric=measure,
        force_postprocess_type=True,
        verbose=0,
    ).object_prediction_list
    return Found(
        np.reshape([each.bbox.to_xyxy() for each in objects], (-1, 4)),
        np.array([each.score.value for each in objects]),
        np.array([each.category.id for each in objects], int),
    )


def score(scenes: list[Mosaic], results: list[Found]) -> dict[str, float]:
    truth = read_truth(
        {
            "images": [{"id": index} for index in range(len(scenes))],
            "categories": [{"id": label} for label in range(10)],
            "annotations": [
                {"image_id": index, "category_id": label, "bbox": [x1, y1, x2 - x1, y2 - y1]}
                for index, scene in enumerate(scenes)
                for (x1, y1, x2, y2), label in zip(scene.boxes, scene.labels, strict=True)
            ],
        }
    )
    boxes, scores, labels = Found.join(results)
    boxes[:, 2:] -= boxes[:, :2]
    image = np.repeat(np.arange(len(results)), [len(found.scores) for found in results])
    detections = Detections(image.astype(np.int32), labels.astype(np.int32), boxes, scores)
    return evaluate(truth, detections, giou=False).metrics


def describe(scenes: list[Mosaic], detector: TileDetector) -> str:
    tiling = tiling_for(detector, SceneOptions())
    crossed = never_whole = 0
    for scene in scenes:
        tiles = np.array(tiling.grid(np.array(scene.pixels.shape[1::-1])))
        starts, stops = scene.boxes[:, None, :2], scene.boxes[:, None, 2:]
        touches = ((starts < tiles[:, 2:]) & (stops > tiles[:, :2])).all(axis=2)
        inside = ((starts >= tiles[:, :2]) & (stops <= tiles[:, 2:])).all(axis=2)
        crossed += (touches & ~inside).any(axis=1).sum()
        never_whole += (~inside.any(axis=1)).sum()
    return (
        f"{sum(len(scene.places) for scene in scenes)} images in {len(scenes)} mosaics; {tiling}. "
        f"Of {sum(len(scene.boxes) for scene in scenes):,} objects, a seam crosses {crossed:,} "
        f"and no tile holds {never_whole:,} whole."
    )


def main() -> None:
    parser = scene_mosaics.parser(__doc__)
    parser.add_argument("--images", type=int, help="use only this many")
    arguments = parser.parse_args()
    model = load_detector(config_of(checkpoint := find_checkpoint(arguments.model)), checkpoint)
    [resize] = [
        step for step in sections(model.cfg.test_dataloader) if step.get("type") == "Resize"
    ]
    if "scale" not in resize:
        parser.error("give a model that resizes images to a size, as the shipped NWPU configs do")
    detector = tile_detector(model)
    detector = replace(detector, detect=remembering(detector.detect), scale=1.0)
    scenes = mosaics(arguments.data_root, arguments.split, resize.scale, arguments.images)
    print(describe(scenes, detector), "\n\n| Method | mAP | AP50 | AP75 |\n|---|---|---|---|")
    methods = {"Separate images": (separately,), "mmrsdet detect": (by_mmrsdet,)}
    methods |= {f"SAHI, {' by '.join(each)}": (by_sahi, *each) for each in SAHI_SETTINGS}
    for name, (method, *settings) in methods.items():
        metrics = score(scenes, [method(scene, detector, *settings) for scene in scenes])
        figures = [f"{100 * metrics[f'iou/{key}']:.1f}" for key in ("mAP", "AP50", "AP75")]
        print("|", " | ".join([name, *figures]), "|", flush=True)


if __name__ == "__main__":
    main()
