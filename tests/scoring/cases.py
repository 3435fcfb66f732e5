"""Small COCO files, and pycocotools as the oracle for them."""

import copy

import numpy as np
from pycocotools.coco import COCO
from pycocotools.cocoeval import COCOeval


def make_truth(boxes, images=(1,), categories=(1,)):
    """Each box is (image_id, category_id, bbox) or (image_id, category_id, bbox, iscrowd)."""
    return {
        "images": [{"id": id_, "file_name": f"{id_}.png"} for id_ in images],
        "categories": [{"id": id_, "name": f"class {id_}"} for id_ in categories],
        "annotations": [
            {
                "id": number,
                "image_id": image,
                "category_id": category,
                "bbox": list(box),
                "area": box[2] * box[3],
                "iscrowd": int(any(crowd)),
            }
            for number, (image, category, box, *crowd) in enumerate(boxes, 1)
        ],
    }


def make_results(rows):
    keys = ("image_id", "category_id", "bbox", "score")
    return [dict(zip(keys, (i, c, list(box), s), strict=True)) for i, c, box, s in rows]


def random_case(seed, *, ties=True, crowds=True):
    """Crowded boxes on a coarse grid, so that scores, overlaps and size limits all tie."""
    rng = np.random.default_rng(seed)
    images = rng.permutation(20)[: rng.integers(2, 6)].tolist()
    categories = [7, 2, 4]
    step = rng.choice([4, 8, 16, 32]) if ties else rng.uniform(4, 32)

    def place():
        box = np.array([*rng.integers(0, 3, 2), *rng.integers(2, 7, 2)], float)
        box = step * (box if ties else box + rng.random(4))
        return (
            int(rng.choice(images)),
            int(rng.choice(categories, p=[0.7, 0.28, 0.02])),
            box.tolist(),
        )

    boxes = [(*place(), crowds and rng.random() < 0.1) for _ in range(rng.integers(1, 40))]
    truth = make_truth(boxes, images, categories)
    for annotation in truth["annotations"]:
        annotation["area"] *= float(rng.choice([1, 1, 0.5]))  # As a mask's would be.
        annotation["ignore"] = int(rng.random() < 0.1)
    scores = rng.normal(size=rng.integers(1, 120))
    return truth, make_results(
        (*place(), s) for s in (scores.round(1) if ties else scores).tolist()
    )


class GIoUEval(COCOeval):
    """pycocotools with only the overlap replaced. Crowds keep theirs."""

    def computeIoU(self, image, category):
        overlaps = super().computeIoU(image, category)
        ranked = sorted(self._dts[image, category], key=lambda result: -result["score"])
        for row, result in enumerate(ranked[: len(overlaps)]):
            for column, annotation in enumerate(self._gts[image, category]):
                if not annotation["iscrowd"] and overlaps[row, column] > 0:
                    overlaps[row, column] -= _share_of_hull_unused(
                        result["bbox"], annotation["bbox"]
                    )
        return overlaps


def _share_of_hull_unused(a, b):
    shared = hull = 1
    for axis in (0, 1):
        starts, ends = (a[axis], b[axis]), (a[axis] + a[axis + 2], b[axis] + b[axis + 2])
        shared *= min(ends) - max(starts)
        hull *= max(ends) - min(starts)
    return (hull - (a[2] * a[3] + b[2] * b[3] - shared)) / hull


def pycocotools_curves(truth, results, evaluator=COCOeval, cap=100):
    """Precision and recall, with classes in the file's order and the axes of `Scores`."""
    coco = COCO()
    coco.dataset = {"info": {}, **copy.deepcopy(truth)}
    coco.createIndex()
    run = evaluator(coco, coco.loadRes(copy.deepcopy(results)), "bbox")
    run.params.maxDets = [cap]
    run.evaluate()
    run.accumulate()
    order = [run.params.catIds.index(category["id"]) for category in truth["categories"]]
    precision = run.eval["precision"][..., 0].transpose(2, 3, 0, 1)[order]
    recall = run.eval["recall"][..., 0].transpose(1, 2, 0)[order]
    return np.where(precision < 0, np.nan, precision), np.where(recall < 0, np.nan, recall)
