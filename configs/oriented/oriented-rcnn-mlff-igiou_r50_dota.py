_base_ = "./oriented-rcnn_r50_dota.py"

model = dict(
    roi_head=dict(
        bbox_roi_extractor=dict(type="MultiLevelFusionRoIExtractor"),
        bbox_head=dict(
            in_channels=4 * 256,
            reg_decoded_bbox=True,
            loss_bbox=dict(_delete_=True, type="OrientedIGIoULoss", loss_weight=10.0),
        ),
    )
)
