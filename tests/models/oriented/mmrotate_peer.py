"""mmrotate alone trains its DOTA model for a step, then saves what it computes with those weights.

    python mmrotate_peer.py FOLDER

FOLDER holds DOTA's layout under `train`, and gets `epoch_1.pth` and `computed.pth`.
"""

import sys
from pathlib import Path

import mmrotate
import torch
from mmengine.config import Config
from mmengine.runner import Runner

CONFIG = ".mim/configs/oriented_rcnn/oriented-rcnn-le90_r50_fpn_1x_dota.py"
# Fewer than are sampled, so that the order of proposals whose scores all but tie does not matter.
PROPOSALS = 300


def main(folder):
    config = Config.fromfile(Path(mmrotate.__file__).parent / CONFIG)
    config.model.backbone.update(init_cfg=None, zero_init_residual=True)
    config.model.train_cfg.rpn_proposal.max_per_img = PROPOSALS
    config.train_dataloader.update(num_workers=0, persistent_workers=False)
    config.train_dataloader.dataset.update(
        data_root=str(folder),
        ann_file="train/labelTxt/",
        data_prefix=dict(img_path="train/images/"),
        # No flip, and no change of size.
        pipeline=[
            dict(type="mmdet.LoadImageFromFile"),
            *config.train_pipeline[1:3],
            dict(type="mmdet.Resize", scale_factor=1.0),
            config.train_pipeline[-1],
        ],
    )
    for key in ("dataloader", "evaluator", "cfg"):
        config[f"val_{key}"] = config[f"test_{key}"] = None
    config.train_cfg.max_epochs = 1
    config.default_hooks.checkpoint.update(interval=1, save_optimizer=False)
    config.update(work_dir=str(folder), log_level="ERROR", randomness=dict(seed=0))
    runner = Runner.from_cfg(config)
    model = runner.train()
    # As after training: scores that differ, and boxes that move and turn.
    for layer, factor in (
        (model.rpn_head.rpn_cls, 3),
        (model.rpn_head.rpn_reg, 3),
        (model.roi_head.bbox_head.fc_cls, 5),
        (model.roi_head.bbox_head.fc_reg, 30),
    ):
        layer.weight.data *= factor
    runner.save_checkpoint(str(folder), "epoch_1.pth", save_optimizer=False)

    sample = runner.train_dataloader.dataset[0]
    # Truths join the proposals, and OpenCV has written some of them with the short side first.
    sample["data_samples"].gt_instances.bboxes.regularize_boxes("le90")
    data = {key: [value] for key, value in sample.items()}
    torch.manual_seed(1)
    losses = model.parse_losses(model(**model.data_preprocessor(data, True), mode="loss"))[1]
    losses["loss"].backward()
    gradients = {name: p.grad for name, p in model.named_parameters() if p.grad is not None}
    with torch.no_grad():
        found = model.eval().test_step(data)[0].pred_instances
    computed = dict(found.items(), losses=dict(losses), gradients=gradients, proposals=PROPOSALS)
    torch.save(computed, folder / "computed.pth")


if __name__ == "__main__":
    main(Path(sys.argv[1]))
