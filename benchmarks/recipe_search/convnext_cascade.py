# ConvNeXt-T, three cascade stages, several scales and averaged weights.
_base_ = [
    "../../configs/_base_/models/cascade_convnext.py",
    "../../configs/_base_/datasets/nwpu_multiscale.py",
    "../../configs/_base_/schedules/adamw_cosine.py",
    "../../configs/_base_/runtime.py",
]

train_dataloader = dict(dataset=dict(split="train"))
test_dataloader = dict(dataset=dict(split="val"))
train_cfg = dict(max_epochs=16)
optim_wrapper = dict(
    optimizer=dict(lr=4e-4),
    paramwise_cfg=dict(custom_keys={"backbone.network": dict(lr_mult=0.25)}, norm_decay_mult=0),
)
custom_hooks = [*_base_.custom_hooks, dict(type="EMAHook", momentum=0.02, interval=4)]
default_hooks = dict(checkpoint=dict(interval=4))
