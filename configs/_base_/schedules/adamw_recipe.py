_base_ = ["./adamw_cosine.py", "../runtime.py"]

# FC1 has 18,816 inputs, so one step of AdamW moves its outputs much further than other layers'.
rates = {"backbone.network": dict(lr_mult=0.6), "shared_fcs.0": dict(lr_mult=0.25)}
optim_wrapper = dict(
    optimizer=dict(lr=4e-4), paramwise_cfg=dict(custom_keys=rates, norm_decay_mult=0)
)
default_hooks = dict(checkpoint=dict(interval=4))
