# A control: all levels, but with the baseline's FC1, a quarter the size of MLFF's.
_base_ = "../ablation/fpn_r50_nwpu.py"

model = dict(
    roi_head=dict(bbox_roi_extractor=dict(type="MultiLevelFusionRoIExtractor", fusion="sum"))
)
