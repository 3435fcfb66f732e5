import json

import numpy as np
import pytest

from mmrsdet.annotations.coco import read_truth
from mmrsdet.annotations.masks import polygons_of_boxes
from mmrsdet.datasets.nwpu import NWPUDataset
from mmrsdet.errors import InputError


def coco(first_id, file_name, name, lefts):
    return {
        "images": [{"id": first_id, "file_name": file_name}],
        "categories": [{"id": first_id, "name": name}],
        "annotations": [
            {"image_id": first_id, "category_id": first_id, "bbox": [x, 0, 10, 10]}
            | {"segmentation": [[x, 0, x + 10, 0, x, 10]]}
            for x in lefts
        ],
    }


def test_each_box_takes_its_own_outline_whatever_the_ids(tmp_path):
    truth = read_truth(coco(1, "set/001.jpg", "storage tank", [0, 4, 100]))
    path = tmp_path / "masks.json"
    path.write_text(json.dumps(coco(0, "001.jpg", "storage_tank", [5, 1, 108])))
    assert {row: each[0][0] for row, each in polygons_of_boxes(truth, path).items()} == {0: 1, 1: 5}
    path.write_text(json.dumps(coco(1, "002.jpg", "storage tank", [0, 4, 100])))
    with pytest.raises(InputError, match="only 0 of the 3"):
        polygons_of_boxes(truth, path)
    path.write_text(json.dumps(coco(1, "001.jpg", "storage tank", [0, 4, np.nan])))
    with pytest.raises(InputError, match=r"annotations\[2\]"):
        polygons_of_boxes(truth, path)


def test_nearly_every_nwpu_box_has_a_mask_within_it(real_data):
    dataset = NWPUDataset(real_data / "nwpu_vhr10", "all", masks="instance_masks_coco.json")
    instances = [
        each for i in range(len(dataset)) for each in dataset.get_data_info(i)["instances"]
    ]
    masked = [each for each in instances if each["mask"]]
    assert len(instances) - len(masked) == 21
    for each in masked:
        points = np.concatenate(each["mask"]).reshape(-1, 2)
        assert (points.min(0) < each["bbox"][2:]).all() and (points.max(0) > each["bbox"][:2]).all()
