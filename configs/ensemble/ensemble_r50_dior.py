_base_ = "../_base_/ensemble/protocol_dior.py"

model = dict(
    type="EnsembleDetector",
    members=dict(
        ssd=dict(config="{{fileDirname}}/ssd_r50_dior.py"),
        retinanet=dict(config="{{fileDirname}}/retinanet_r50_dior.py"),
        frcnn=dict(config="{{fileDirname}}/improved-frcnn_r50_dior.py"),
    ),
    fusion=dict(type="WeightedBoxEnsemble", fitted="work_dirs/ensemble_r50_dior/ensemble.json"),
)
# Each member resizes for itself.
test_dataloader = dict(
    dataset=dict(pipeline=[dict(type="LoadImageFromFile"), dict(type="PackDetInputs")])
)
