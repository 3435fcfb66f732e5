_base_ = [
    "../_base_/models/fpn_small.py",
    "../_base_/datasets/nwpu_small.py",
    "../_base_/schedules/adamw_cosine.py",
    "../_base_/runtime.py",
]
