# The MLFF paper stores all eight turns and flips of each NWPU image. Drawing one at random takes
# eight times the epochs for the same number of steps.
_base_ = "./sgd_12e.py"

train_cfg = dict(max_epochs=96)
