_base_ = ["../datasets/dior.py", "./paper_schedule.py"]

# The members never see val, on which the ensemble is fitted.
train_dataloader = dict(dataset=dict(split="train"))
