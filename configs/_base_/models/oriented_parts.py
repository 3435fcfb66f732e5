# What makes a two-stage detector Oriented R-CNN. The values are mmrotate's.
oriented_parts = dict(
    rpn_head=dict(
        type="MidpointRPNHead",
        bbox_coder=dict(
            type="MidpointCoder", target_means=[0.0] * 6, target_stds=[1.0] * 4 + [0.5] * 2
        ),
    ),
    rpn_assigner=dict(iou_calculator=dict(type="EnclosingOverlaps")),
    rpn_nms=dict(type="nms", iou_threshold=0.8),
    bbox_head=dict(
        type="OrientedBBoxHead",
        reg_class_agnostic=True,
        bbox_coder=dict(
            type="OrientedDeltaCoder", target_means=[0.0] * 5, target_stds=[0.1, 0.1, 0.2, 0.2, 0.1]
        ),
    ),
    assigner=dict(iou_calculator=dict(type="OrientedOverlaps")),
    nms=dict(type="nms_rotated", iou_threshold=0.1),
)
