_base_ = [
    "../_base_/models/c4_r50.py",
    "../_base_/datasets/nwpu.py",
    "../_base_/schedules/sgd_96e.py",
    "../_base_/runtime.py",
]

default_hooks = dict(checkpoint=dict(interval=8))
