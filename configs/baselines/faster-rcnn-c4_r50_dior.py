_base_ = [
    "../_base_/models/c4_r50.py",
    "../_base_/datasets/dior.py",
    "../_base_/schedules/sgd_12e.py",
    "../_base_/runtime.py",
]

model = dict(roi_head=dict(bbox_head=dict(num_classes=20)))
