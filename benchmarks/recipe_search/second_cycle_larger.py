# As long a second cycle, with images and crops 1.28 times as large.
_base_ = "./second_cycle.py"

_base_.train_dataloader.dataset.pipeline[2].scale = (1152, 736)
_base_.train_dataloader.dataset.pipeline[3].size = 448
_base_.test_dataloader.dataset.pipeline[1].scale = (1152, 736)
train_cfg = dict(max_epochs=5)
