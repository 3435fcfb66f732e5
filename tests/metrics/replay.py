"""A runner whose model answers with stored COCO results."""

import uuid
from collections import defaultdict

import numpy as np
import torch
from mmengine.model import BaseModel
from mmengine.runner import Runner
from mmengine.structures import InstanceData

import mmrsdet.plugin  # noqa: F401

PACK = dict(type="PackDetInputs", meta_keys=("img_id", "img_path", "ori_shape"))


class Replay(BaseModel):
    def __init__(self, results, category_ids):
        super().__init__(data_preprocessor=torch.nn.Identity())
        self.unused = torch.nn.Parameter(torch.zeros(1))  # DistributedDataParallel wants one.
        self.rows = defaultdict(list)
        for result in results:
            label = category_ids.index(result["category_id"])
            self.rows[result["image_id"]].append([*result["bbox"], result["score"], label])
        self.rows = {id_: torch.tensor(rows) for id_, rows in self.rows.items()}

    def test_step(self, data):
        return self.forward(data["data_samples"])

    def forward(self, samples):
        for sample in samples:
            rows = self.rows.get(sample.img_id, torch.zeros(0, 6))
            corners = torch.hstack([rows[:, :2], rows[:, :2] + rows[:, 2:4]])
            sample.pred_instances = InstanceData(
                bboxes=corners, scores=rows[:, 4], labels=rows[:, 5].long()
            )
        return samples


def blank_image(sample):
    return sample | dict(img=np.zeros((8, 8, 3), np.uint8), img_shape=(8, 8), ori_shape=(8, 8))


def coco_dataset(ann_file, classes, transforms=(), **options):
    return dict(
        type="CocoDataset",
        ann_file=str(ann_file),
        metainfo=dict(classes=classes),
        data_prefix=dict(img=""),
        test_mode=True,
        pipeline=[blank_image, *transforms, PACK],
        **options,
    )


def replay_runner(model, dataset, evaluator, work_dir, batch_size=2):
    sampler = dict(type="DefaultSampler", shuffle=False)
    return Runner(
        model=model,
        work_dir=str(work_dir),
        test_dataloader=dict(dataset=dataset, sampler=sampler, batch_size=batch_size),
        test_evaluator=evaluator,
        test_cfg={},
        default_scope="mmdet",
        log_level="ERROR",
        experiment_name=uuid.uuid4().hex,
    )
