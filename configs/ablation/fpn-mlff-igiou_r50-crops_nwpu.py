_base_ = "./fpn_r50-crops_nwpu.py"

model = dict(
    roi_head=dict(
        bbox_roi_extractor=dict(type="MultiLevelFusionRoIExtractor"),
        bbox_head=dict(
            in_channels=4 * 256,
            reg_decoded_bbox=True,
            loss_bbox=dict(_delete_=True, type="IGIoULoss", loss_weight=10.0),
        ),
    )
)
