_base_ = "./nwpu.py"

data_root = "data/dota"
# Images keep their resolution. They are trained on in windows of this size, and tested by tiles.
dota = dict(type="DOTADataset", data_root=data_root, protocol=None, window=1024)

train_pipeline = [
    dict(type="LoadImageFromFile"),
    dict(type="LoadAnnotations"),
    dict(type="RandomQuarterTurn"),
    dict(type="PackDetInputs"),
]
test_pipeline = [
    dict(type="LoadImageFromFile"),
    dict(type="Resize", scale_factor=1.0),
    dict(type="LoadAnnotations"),
    dict(type="PackDetInputs"),
]
# The labels of DOTA's test part are not public.
train_dataloader = dict(dataset=dict(**dota, split="train", pipeline=train_pipeline))
test_dataloader = dict(dataset=dict(**dota, split="val", pipeline=test_pipeline))
