_base_ = [
    "../_base_/models/fpn_small.py",
    "../_base_/datasets/nwpu_crops.py",
    "../_base_/schedules/adamw_cosine.py",
    "../_base_/runtime.py",
]

# A crop is a third of an image, so it needs fewer RoIs.
model = dict(
    train_cfg=dict(
        rpn_proposal=dict(nms_pre=500, max_per_img=500),
        rcnn=dict(sampler=dict(num=128)),
    )
)
train_cfg = dict(max_epochs=40)
optim_wrapper = dict(
    optimizer=dict(lr=5e-4),
    paramwise_cfg=dict(custom_keys=dict(backbone=dict(lr_mult=0.25))),
)
default_hooks = dict(checkpoint=dict(interval=4))
