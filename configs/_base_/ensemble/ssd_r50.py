# SSD's extra layers, head and multibox loss on ResNet-50. Default boxes are sized in pixels, so
# images keep their shape.
_base_ = "mmdet::_base_/models/ssd300.py"

model = dict(
    type="FastDetector",
    architecture="SingleStageDetector",
    # mmdet's base has VGG's std of 1.
    data_preprocessor=dict(std=[58.395, 57.12, 57.375], pad_size_divisor=32),
    backbone=dict(
        _delete_=True,
        type="ResNet",
        depth=50,
        out_indices=(1, 2, 3),
        frozen_stages=1,
        norm_eval=True,
        init_cfg=dict(type="Pretrained", checkpoint="hf://timm/resnet50.tv_in1k"),
    ),
    neck=dict(
        in_channels=(512, 1024, 2048),
        out_channels=(512, 1024, 2048, 512, 256),
        level_strides=(2, 2),
        level_paddings=(1, 1),
        l2_norm_scale=None,
        norm_cfg=dict(type="BN"),
    ),
    bbox_head=dict(
        type="RepairedSSDHead",
        num_classes=10,
        in_channels=(512, 1024, 2048, 512, 256),
        anchor_generator=dict(
            _delete_=True,
            type="SSDAnchorGenerator",
            scale_major=False,
            strides=[8, 16, 32, 64, 128],
            min_sizes=[24, 52, 104, 208, 416],
            max_sizes=[52, 104, 208, 416, 800],
            ratios=[[2], [2, 3], [2, 3], [2, 3], [2]],
        ),
        # Xavier's scale, meant for VGG, starts the logits far from 0 on ResNet's wide maps.
        init_cfg=dict(type="Normal", layer="Conv2d", std=0.001),
    ),
    test_cfg=dict(max_per_img=1000),
)
# Images differ in size, so cuDNN would tune itself again and again.
cudnn_benchmark = False
