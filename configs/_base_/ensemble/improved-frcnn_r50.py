# Faster R-CNN with FPN, whose last three stages are deformable and weight-standardised.
_base_ = "../models/fpn_r50.py"

model = dict(
    backbone=dict(type="StandardisedDeformResNet", stage_with_dcn=(False, True, True, True))
)
