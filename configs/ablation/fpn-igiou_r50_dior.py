_base_ = "./fpn_r50_dior.py"

model = dict(
    roi_head=dict(
        bbox_head=dict(
            reg_decoded_bbox=True,
            loss_bbox=dict(_delete_=True, type="IGIoULoss", loss_weight=10.0),
        )
    )
)
