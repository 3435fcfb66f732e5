# Oriented R-CNN on ResNet-50 and FPN, with mmrotate's settings, so that its weights fit.
_base_ = ["./fpn_r50.py", "./oriented_parts.py"]

parts = _base_.oriented_parts
proposals = dict(nms_pre=2000, max_per_img=2000, nms=parts.rpn_nms)
model = dict(
    architecture="MultiViewRCNN",
    rpn_head=parts.rpn_head,
    roi_head=dict(bbox_roi_extractor=dict(type="OrientedRoIExtractor"), bbox_head=parts.bbox_head),
    train_cfg=dict(
        rpn=dict(assigner=parts.rpn_assigner, allowed_border=0),
        rpn_proposal=proposals,
        rcnn=dict(assigner=parts.assigner),
    ),
    test_cfg=dict(views=1, rpn=proposals, rcnn=dict(nms=parts.nms, max_per_img=2000)),
)
del parts, proposals
