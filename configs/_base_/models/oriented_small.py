# Oriented R-CNN cut down for a CPU and for crops: ResNet-18, a 64-channel pyramid and fewer RoIs.
# More anchors count as objects, and boxes near the truths join the proposals, for short runs.
_base_ = "./oriented_r50.py"

model = dict(
    backbone=dict(depth=18, init_cfg=dict(checkpoint="hf://timm/resnet18.tv_in1k")),
    neck=dict(in_channels=[64, 128, 256, 512], out_channels=64),
    rpn_head=dict(
        in_channels=64,
        feat_channels=64,
        anchor_generator=dict(scales=[6]),
        loss_bbox=dict(loss_weight=2.0),
    ),
    roi_head=dict(
        bbox_roi_extractor=dict(out_channels=64),
        bbox_head=dict(in_channels=64, fc_out_channels=256),
    ),
    train_cfg=dict(
        rpn=dict(allowed_border=-1, assigner=dict(pos_iou_thr=0.55), sampler=dict(num=128)),
        rpn_proposal=dict(nms_pre=300, max_per_img=200, near_truths=16),
        rcnn=dict(sampler=dict(num=96)),
    ),
    test_cfg=dict(rpn=dict(nms_pre=1000, max_per_img=500), rcnn=dict(score_thr=0.01)),
)
