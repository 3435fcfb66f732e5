_base_ = "../_base_/ensemble/protocol_small_nwpu.py"

model = dict(
    type="EnsembleDetector",
    members=dict(
        ssd=dict(config="{{fileDirname}}/ssd_small_nwpu.py"),
        retinanet=dict(config="{{fileDirname}}/retinanet_small_nwpu.py"),
        frcnn=dict(config="{{fileDirname}}/improved-frcnn_small_nwpu.py"),
    ),
    fusion=dict(type="WeightedBoxEnsemble", fitted="work_dirs/ensemble_small_nwpu/ensemble.json"),
)
# Each member resizes for itself.
test_dataloader = dict(
    dataset=dict(pipeline=[dict(type="LoadImageFromFile"), dict(type="PackDetInputs")])
)
