_base_ = [
    "../_base_/models/oriented_ships.py",
    "../_base_/datasets/ssdd_crops.py",
    "../_base_/schedules/adamw_oriented.py",
]

model = dict(
    # Radar is unlike photographs, so the first layers learn too.
    backbone=dict(frozen=[]),
    rpn_head=dict(anchor_generator=dict(scales=[4])),
    # The boxes of ships that are moored side by side overlap.
    test_cfg=dict(views=8, rcnn=dict(nms=dict(iou_threshold=0.5))),
)
validate = True
train_cfg = dict(max_epochs=28, val_interval=14)
optim_wrapper = dict(optimizer=dict(lr=5e-4))
train_dataloader = dict(sampler=dict(type="HardImageSampler"))
default_hooks = dict(checkpoint=dict(interval=2), hard_images=dict(type="HardImageHook"))
