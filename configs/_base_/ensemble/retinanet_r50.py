_base_ = "mmdet::_base_/models/retinanet_r50_fpn.py"

model = dict(
    type="FastDetector",
    architecture="RetinaNet",
    backbone=dict(init_cfg=dict(checkpoint="hf://timm/resnet50.tv_in1k")),
    bbox_head=dict(num_classes=10),
    test_cfg=dict(max_per_img=1000),
)
