# The small MLFF + IGIoU arm, trained briefly on train and scored on val.
_base_ = "../../configs/ablation/fpn-mlff-igiou_small_nwpu.py"

train_dataloader = dict(dataset=dict(split="train"))
test_dataloader = dict(dataset=dict(split="val"))
train_cfg = dict(max_epochs=16)
default_hooks = dict(checkpoint=dict(interval=8))
