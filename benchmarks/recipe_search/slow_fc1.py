# FC1 has 18,816 inputs, so one step of AdamW moves its outputs much further than other layers'.
_base_ = "./convnext_cascade.py"

optim_wrapper = dict(paramwise_cfg=dict(custom_keys={"shared_fcs.0": dict(lr_mult=0.25)}))
