_base_ = ["../_base_/ensemble/ssd_r50.py", "../_base_/ensemble/protocol_rsod.py"]

model = dict(bbox_head=dict(num_classes=4))
