_base_ = [
    "../_base_/models/oriented_r50.py",
    "../_base_/datasets/dior_r.py",
    "../_base_/schedules/sgd_oriented.py",
]

model = dict(roi_head=dict(bbox_head=dict(num_classes=20)))
