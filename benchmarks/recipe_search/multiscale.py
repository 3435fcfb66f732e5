_base_ = "./start.py"

train_dataloader = _base_.train_dataloader
train_dataloader.dataset.pipeline[2].update(type="RandomResize", ratio_range=(0.7, 1.3))
