_base_ = [
    "../_base_/models/oriented_r50.py",
    "../_base_/datasets/dota.py",
    "../_base_/schedules/sgd_oriented.py",
]

# DOTA has 15, 16 or 18 classes, by its version.
num_classes = "auto"
model = dict(roi_head=dict(bbox_head=dict(num_classes=15)))
# For weights that do not name their classes: those of DOTA v1.0, in mmrotate's order.
default_classes = [
    *("plane", "baseball-diamond", "bridge", "ground-track-field", "small-vehicle"),
    *("large-vehicle", "ship", "tennis-court", "basketball-court", "storage-tank"),
    *("soccer-ball-field", "roundabout", "harbor", "swimming-pool", "helicopter"),
]
