# A control: is IGIoU more than GIoU with a larger weight?
_base_ = "../ablation/fpn-giou_r50_dior.py"

model = dict(roi_head=dict(bbox_head=dict(loss_bbox=dict(loss_weight=12.0))))
