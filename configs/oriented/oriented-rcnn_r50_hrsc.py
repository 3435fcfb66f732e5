_base_ = [
    "../_base_/models/oriented_r50.py",
    "../_base_/datasets/hrsc.py",
    "../_base_/schedules/sgd_oriented.py",
]

model = dict(roi_head=dict(bbox_head=dict(num_classes=1)))
train_cfg = dict(max_epochs=36)
