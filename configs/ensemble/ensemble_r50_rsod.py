_base_ = "../_base_/ensemble/protocol_rsod.py"

model = dict(
    type="EnsembleDetector",
    members=dict(
        ssd=dict(config="{{fileDirname}}/ssd_r50_rsod.py"),
        retinanet=dict(config="{{fileDirname}}/retinanet_r50_rsod.py"),
        frcnn=dict(config="{{fileDirname}}/improved-frcnn_r50_rsod.py"),
    ),
    fusion=dict(type="WeightedBoxEnsemble", fitted="work_dirs/ensemble_r50_rsod/ensemble.json"),
)
# Each member resizes for itself.
test_dataloader = dict(
    dataset=dict(pipeline=[dict(type="LoadImageFromFile"), dict(type="PackDetInputs")])
)
