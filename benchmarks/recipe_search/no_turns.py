_base_ = "./start.py"

steps = _base_.train_dataloader.dataset.pipeline
train_dataloader = dict(
    dataset=dict(pipeline=[step for step in steps if step.type != "RandomQuarterTurn"])
)
