_base_ = [
    "../_base_/models/oriented_small.py",
    "../_base_/datasets/hrsc_crops.py",
    "../_base_/schedules/adamw_cosine.py",
    "../_base_/runtime.py",
]

model = dict(
    rpn_head=dict(anchor_generator=dict(ratios=[0.25, 0.5, 1.0, 2.0, 4.0])),
    roi_head=dict(bbox_head=dict(num_classes=1)),
)
train_cfg = dict(max_epochs=7)
rates = dict(backbone=dict(lr_mult=0.25), fc_reg=dict(lr_mult=5), rpn_reg=dict(lr_mult=3))
optim_wrapper = dict(optimizer=dict(lr=5e-4), paramwise_cfg=dict(custom_keys=rates))
default_hooks = dict(checkpoint=dict(interval=4))
