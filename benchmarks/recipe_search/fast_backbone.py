_base_ = "./convnext_cascade.py"

optim_wrapper = dict(paramwise_cfg=dict(custom_keys={"backbone.network": dict(lr_mult=0.6)}))
