_base_ = ["../_base_/ensemble/retinanet_r50.py", "../_base_/ensemble/protocol_small_nwpu.py"]

model = dict(
    backbone=dict(depth=18, init_cfg=dict(checkpoint="hf://timm/resnet18.tv_in1k")),
    neck=dict(in_channels=[64, 128, 256, 512], out_channels=64, num_outs=4),
    bbox_head=dict(
        in_channels=64,
        feat_channels=64,
        stacked_convs=2,
        # Without it the signal fades through towers this narrow.
        norm_cfg=dict(type="GN", num_groups=8),
        # 28 to 356 pixels, the range of the training boxes.
        anchor_generator=dict(octave_base_scale=3.5, strides=[8, 16, 32, 64]),
        # Scaled targets make Adam's steps small against a box; the weight undoes the scale.
        bbox_coder=dict(target_stds=[0.1, 0.1, 0.2, 0.2]),
        loss_bbox=dict(loss_weight=0.15),
    ),
    test_cfg=dict(score_thr=0.02),
)
