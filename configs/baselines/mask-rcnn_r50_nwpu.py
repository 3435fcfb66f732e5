# The baseline with a mask branch. The boxes are NWPU's own, in training and in scoring.
_base_ = "../ablation/fpn_r50_nwpu.py"

model = dict(
    architecture="MaskRCNN",
    roi_head=dict(
        mask_roi_extractor=dict(
            _base_.model.roi_head.bbox_roi_extractor,
            roi_layer=dict(type="RoIAlign", output_size=14, sampling_ratio=2),
        ),
        mask_head=dict(type="FCNMaskHead", num_classes=10),
    ),
    train_cfg=dict(rcnn=dict(mask_size=28)),
    # Each detection's mask is as large as the image.
    test_cfg=dict(rcnn=dict(mask_thr_binary=0.5, max_per_img=100)),
)
train_pipeline = _base_.train_pipeline
train_pipeline[1].with_mask = True
train_dataloader = dict(dataset=dict(masks="instance_masks_coco.json", pipeline=train_pipeline))
