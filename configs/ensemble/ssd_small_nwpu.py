# Unlike the other two small members, this one trains on whole images.
_base_ = [
    "../_base_/ensemble/ssd_r50.py",
    "../_base_/datasets/nwpu_small.py",
    "../_base_/ensemble/small_schedule.py",
]

train_dataloader = dict(dataset=dict(protocol="50-20-30", split="train"))
test_dataloader = dict(dataset=dict(protocol="50-20-30"))
train_cfg = dict(max_epochs=8)

channels = (128, 256, 512, 128)
norm = dict(type="GN", num_groups=8)
model = dict(
    backbone=dict(depth=18, init_cfg=dict(checkpoint="hf://timm/resnet18.tv_in1k")),
    neck=dict(
        in_channels=channels[:3],
        out_channels=channels,
        level_strides=(2,),
        level_paddings=(1,),
        norm_cfg=norm,
    ),
    bbox_head=dict(
        in_channels=channels,
        # One normalised layer evens out the stages' scales, so that one learning rate suits all.
        stacked_convs=1,
        feat_channels=64,
        norm_cfg=norm,
        init_cfg=dict(std=0.01),
        # Nine training boxes in ten measure 25 to 128 pixels. Most go to stride 16, whose
        # features tell classes apart far better than those at stride 8.
        anchor_generator=dict(
            strides=[8, 16, 32, 64],
            min_sizes=[20, 36, 72, 160],
            max_sizes=[36, 72, 160, 320],
            ratios=[[2], [2, 3], [2, 3], [2]],
        ),
    ),
)
