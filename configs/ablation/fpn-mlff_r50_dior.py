_base_ = "./fpn_r50_dior.py"

model = dict(
    roi_head=dict(
        bbox_roi_extractor=dict(type="MultiLevelFusionRoIExtractor"),
        bbox_head=dict(in_channels=4 * 256),
    )
)
