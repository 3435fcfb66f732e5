_base_ = ["../_base_/ensemble/retinanet_r50.py", "../_base_/ensemble/protocol_nwpu.py"]
