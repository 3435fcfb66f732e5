_base_ = [
    "../_base_/models/fpn_r50.py",
    "../_base_/datasets/nwpu.py",
    "../_base_/schedules/sgd_12e.py",
    "../_base_/runtime.py",
]

# The paper stores all eight turns and flips of each image. Drawing one at random takes eight
# times the epochs for the same number of steps.
train_cfg = dict(max_epochs=96)
param_scheduler = _base_.param_scheduler
param_scheduler[1].milestones = [64, 88]
default_hooks = dict(checkpoint=dict(interval=8))
