_base_ = ["../schedules/adamw_cosine.py", "../runtime.py"]

# In so short a run the new layers must learn faster than the pretrained ones can bear.
optim_wrapper = dict(
    optimizer=dict(lr=6e-4),
    paramwise_cfg=dict(custom_keys=dict(backbone=dict(lr_mult=0.25))),
)
