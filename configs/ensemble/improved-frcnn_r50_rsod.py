_base_ = ["../_base_/ensemble/improved-frcnn_r50.py", "../_base_/ensemble/protocol_rsod.py"]

model = dict(roi_head=dict(bbox_head=dict(num_classes=4)))
