# Cascade R-CNN on ConvNeXt-T. All three stages pool from every level and regress by IGIoU.
_base_ = "mmdet::_base_/models/cascade-rcnn_r50_fpn.py"

model = _base_.model
model.merge(
    dict(
        type="FastDetector",
        architecture="MultiViewRCNN",
        backbone=dict(
            _delete_=True,
            type="TimmBackbone",
            name="convnext_tiny",
            frozen=["stem", "stages.0"],
            drop_path_rate=0.1,
            init_cfg=dict(type="Pretrained", checkpoint="hf://timm/convnext_tiny.fb_in22k"),
        ),
        neck=dict(in_channels=[96, 192, 384, 768], out_channels=96),
        rpn_head=dict(in_channels=96, feat_channels=96, anchor_generator=dict(scales=[6])),
        roi_head=dict(
            bbox_roi_extractor=dict(
                type="MultiLevelFusionRoIExtractor",
                roi_layer=dict(sampling_ratio=2),
                out_channels=96,
            ),
            bbox_head=[
                dict(
                    head,
                    in_channels=4 * 96,
                    fc_out_channels=256,
                    num_classes=10,
                    reg_decoded_bbox=True,
                    loss_bbox=dict(type="IGIoULoss", loss_weight=10.0),
                )
                for head in _base_.model.roi_head.bbox_head
            ],
        ),
        train_cfg=dict(
            rpn=dict(allowed_border=-1),
            rpn_proposal=dict(nms_pre=500, max_per_img=500),
            rcnn=[
                dict(stage, sampler=dict(stage.sampler, num=128))
                for stage in _base_.model.train_cfg.rcnn
            ],
        ),
        test_cfg=dict(
            views=1, rpn=dict(max_per_img=500), rcnn=dict(score_thr=0.01, max_per_img=1000)
        ),
    )
)
