_base_ = ["../datasets/nwpu_small.py", "../schedules/adamw_cosine.py", "../runtime.py"]

# The members never see val, on which the ensemble is fitted.
train_dataloader = dict(dataset=dict(protocol="50-20-30", split="train"))
test_dataloader = dict(dataset=dict(protocol="50-20-30"))

train_cfg = dict(max_epochs=8)
# In so short a run the new layers must learn faster than the pretrained ones can bear.
optim_wrapper = dict(
    optimizer=dict(lr=6e-4),
    paramwise_cfg=dict(custom_keys=dict(backbone=dict(lr_mult=0.25))),
)
