# Oriented R-CNN as a cascade on ConvNeXt-T. Each stage pools every level and regresses by IGIoU.
_base_ = ["./cascade_convnext.py", "./oriented_parts.py"]

model, parts = _base_.model, _base_.oriented_parts
model.merge(
    dict(
        rpn_head=dict(parts.rpn_head, loss_bbox=dict(loss_weight=2.0)),
        # To learn fast: more anchors count as objects, and boxes near the truths are proposed too.
        train_cfg=dict(
            rpn=dict(assigner=dict(parts.rpn_assigner, pos_iou_thr=0.55)),
            rpn_proposal=dict(nms=parts.rpn_nms, near_truths=16),
        ),
        test_cfg=dict(rpn=dict(nms=parts.rpn_nms), rcnn=dict(nms=parts.nms)),
    )
)
# Each stage takes smaller steps, as in the upright cascade.
model.roi_head.bbox_head = [
    dict(
        {**head, **parts.bbox_head},
        bbox_coder=dict(
            parts.bbox_head.bbox_coder,
            target_stds=[*head.bbox_coder.target_stds, head.bbox_coder.target_stds[0]],
        ),
        loss_bbox=dict(head.loss_bbox, type="OrientedIGIoULoss"),
    )
    for head in model.roi_head.bbox_head
]
# A small turn costs a thin box much of its overlap, so the stages ask for less of it.
model.train_cfg.rcnn = [
    dict(
        stage,
        assigner=dict(
            stage.assigner, pos_iou_thr=iou, neg_iou_thr=iou, min_pos_iou=iou, **parts.assigner
        ),
    )
    for stage, iou in zip(model.train_cfg.rcnn, (0.4, 0.5, 0.6), strict=True)
]
