_base_ = [
    "../_base_/models/oriented_ships.py",
    "../_base_/datasets/ssdd_crops.py",
    "../_base_/schedules/adamw_oriented.py",
]

model = dict(rpn_head=dict(anchor_generator=dict(scales=[4])))
train_cfg = dict(max_epochs=10)
optim_wrapper = dict(optimizer=dict(lr=5e-4))
train_dataloader = dict(sampler=dict(type="HardImageSampler"))
default_hooks = dict(hard_images=dict(type="HardImageHook"))
