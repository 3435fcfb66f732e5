_base_ = ["../_base_/ensemble/retinanet_r50.py", "../_base_/ensemble/protocol_dior.py"]

model = dict(bbox_head=dict(num_classes=20))
