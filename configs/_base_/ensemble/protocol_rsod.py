_base_ = ["../datasets/rsod.py", "./paper_schedule.py"]

# The members never see val, on which the ensemble is fitted.
train_dataloader = dict(dataset=dict(protocol="50-20-30", split="train"))
test_dataloader = dict(dataset=dict(protocol="50-20-30"))
