_base_ = "./fpn_small_nwpu.py"

model = dict(
    roi_head=dict(
        bbox_roi_extractor=dict(type="MultiLevelFusionRoIExtractor"),
        bbox_head=dict(in_channels=4 * 64),
    )
)
