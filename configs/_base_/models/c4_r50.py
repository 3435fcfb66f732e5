# Faster R-CNN with no pyramid: RoIs are pooled at stride 16, and ResNet's last stage is the head.
_base_ = "mmdet::_base_/models/faster-rcnn_r50-caffe-c4.py"

# The weights of the other configs, in place of Caffe's.
resnet = dict(
    style="pytorch",
    norm_cfg=dict(requires_grad=True),
    init_cfg=dict(checkpoint="hf://timm/resnet50.tv_in1k"),
)
model = dict(
    type="FastDetector",
    architecture="FasterRCNN",
    data_preprocessor=dict(
        mean=[123.675, 116.28, 103.53], std=[58.395, 57.12, 57.375], bgr_to_rgb=True
    ),
    backbone=resnet,
    rpn_head=dict(loss_bbox=dict(type="SmoothL1Loss", beta=1 / 9)),
    roi_head=dict(
        shared_head=resnet,
        bbox_roi_extractor=dict(roi_layer=dict(sampling_ratio=2)),
        bbox_head=dict(num_classes=10, loss_bbox=dict(type="SmoothL1Loss", beta=1.0)),
    ),
    test_cfg=dict(rcnn=dict(max_per_img=1000)),
)
