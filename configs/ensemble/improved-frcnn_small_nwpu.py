_base_ = ["../_base_/models/fpn_small.py", "../_base_/ensemble/protocol_small_nwpu.py"]

model = dict(
    backbone=dict(type="StandardisedDeformResNet", stage_with_dcn=(False, False, True, True))
)
