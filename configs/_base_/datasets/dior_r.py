_base_ = "./dior.py"

train_dataloader = dict(dataset=dict(oriented=True))
test_dataloader = dict(dataset=dict(oriented=True))
_base_.train_dataloader.dataset.pipeline.insert(-1, dict(type="RandomQuarterTurn"))
