_base_ = ["../_base_/models/fpn_small.py", "../_base_/ensemble/protocol_small_nwpu.py"]

model = dict(
    backbone=dict(type="StandardisedDeformResNet", stage_with_dcn=(False, False, True, True)),
    # A crop needs fewer RoIs than an image.
    train_cfg=dict(
        rpn_proposal=dict(nms_pre=500, max_per_img=500),
        rcnn=dict(sampler=dict(num=128)),
    ),
)
