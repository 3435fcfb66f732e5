_base_ = "../ablation/fpn_small_nwpu.py"

model = dict(
    neck=dict(type="PAFPN"),
    roi_head=dict(
        bbox_roi_extractor=dict(type="MultiLevelFusionRoIExtractor"),
        bbox_head=dict(type="AdaptivePoolingBBoxHead"),
    ),
)
