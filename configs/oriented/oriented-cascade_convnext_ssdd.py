_base_ = [
    "../_base_/models/oriented_ships.py",
    "../_base_/datasets/ssdd_crops.py",
    "../_base_/schedules/adamw_oriented.py",
]

# Radar is unlike photographs, so the first layers learn too.
model = dict(backbone=dict(frozen=[]), rpn_head=dict(anchor_generator=dict(scales=[4])))
validate = True
train_cfg = dict(max_epochs=28, val_interval=14)
optim_wrapper = dict(optimizer=dict(lr=5e-4))
train_dataloader = dict(sampler=dict(type="HardImageSampler"))
default_hooks = dict(checkpoint=dict(interval=2), hard_images=dict(type="HardImageHook"))
