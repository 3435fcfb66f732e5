# The necks and heads of the three small members, on the improved Faster R-CNN's backbone.
_base_ = "./improved-frcnn_small_nwpu.py"

coder = dict(type="DeltaXYWHBBoxCoder", target_stds=[0.1, 0.1, 0.2, 0.2])
norm = dict(type="GN", num_groups=8)
strides = [8, 16, 32, 64]
assigner = dict(type="MaxIoUAssigner", pos_iou_thr=0.5, min_pos_iou=0)
training = dict(sampler=dict(type="PseudoSampler"), allowed_border=-1, pos_weight=-1)
testing = dict(nms_pre=1000, min_bbox_size=0, score_thr=0.02, max_per_img=1000)

ssd = dict(
    type="SingleStageDetector",
    backbone=dict(type="SharedLevels", out_indices=(1, 2, 3)),
    neck=dict(
        type="SSDNeck",
        in_channels=(128, 256, 512),
        out_channels=(128, 256, 512, 128),
        level_strides=(2,),
        level_paddings=(1,),
        l2_norm_scale=None,
        norm_cfg=norm,
    ),
    bbox_head=dict(
        type="RepairedSSDHead",
        num_classes=10,
        in_channels=(128, 256, 512, 128),
        stacked_convs=1,
        feat_channels=64,
        norm_cfg=norm,
        init_cfg=dict(type="Normal", layer="Conv2d", std=0.01),
        anchor_generator=dict(
            type="SSDAnchorGenerator",
            scale_major=False,
            strides=strides,
            min_sizes=[20, 36, 72, 160],
            max_sizes=[36, 72, 160, 320],
            ratios=[[2], [2, 3], [2, 3], [2]],
        ),
        bbox_coder=coder,
    ),
    train_cfg=dict(
        training,
        assigner=dict(assigner, neg_iou_thr=0.5, gt_max_assign_all=False),
        smoothl1_beta=1.0,
        neg_pos_ratio=3,
    ),
    test_cfg=dict(testing, nms=dict(type="nms", iou_threshold=0.45)),
)
retinanet = dict(
    type="RetinaNet",
    backbone=dict(type="SharedLevels", out_indices=(0, 1, 2, 3)),
    neck=dict(_base_.model.neck, start_level=1, add_extra_convs="on_input", num_outs=4),
    bbox_head=dict(
        type="RetinaHead",
        num_classes=10,
        in_channels=64,
        feat_channels=64,
        stacked_convs=2,
        norm_cfg=norm,
        anchor_generator=dict(
            type="AnchorGenerator",
            octave_base_scale=3.5,
            scales_per_octave=3,
            ratios=[0.5, 1.0, 2.0],
            strides=strides,
        ),
        bbox_coder=coder,
        loss_cls=dict(type="FocalLoss", use_sigmoid=True),
        loss_bbox=dict(type="L1Loss", loss_weight=0.15),
    ),
    train_cfg=dict(training, assigner=dict(assigner, neg_iou_thr=0.4)),
    test_cfg=dict(testing, nms=dict(type="nms", iou_threshold=0.5)),
)
frcnn = dict(
    type="FasterRCNN",
    backbone=dict(type="SharedLevels", out_indices=(0, 1, 2, 3)),
    neck=_base_.model.neck,
    rpn_head=_base_.model.rpn_head,
    roi_head=_base_.model.roi_head,
    train_cfg=_base_.model.train_cfg,
    test_cfg=_base_.model.test_cfg,
)

model = dict(
    _delete_=True,
    type="FastDetector",
    architecture="JointDetector",
    data_preprocessor=_base_.model.data_preprocessor,
    backbone=_base_.model.backbone,
    members=dict(ssd=ssd, retinanet=retinanet, frcnn=frcnn),
)
