_base_ = ["../datasets/nwpu_crops.py", "./small_schedule.py"]

# The members never see val, on which the ensemble is fitted.
train_dataloader = dict(dataset=dict(protocol="50-20-30", split="train"))
test_dataloader = dict(dataset=dict(protocol="50-20-30"))
train_cfg = dict(max_epochs=16)
