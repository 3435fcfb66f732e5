# The small MLFF + IGIoU arm with its whole schedule, as a partner in an ensemble.
_base_ = "./start.py"

train_cfg = dict(max_epochs=40)
