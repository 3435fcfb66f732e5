data_root = "data/nwpu"

train_pipeline = [
    dict(type="LoadImageFromFile"),
    dict(type="LoadAnnotations"),
    dict(type="Resize", scale=(1333, 800), keep_ratio=True),
    dict(type="RandomQuarterTurn"),
    dict(type="PackDetInputs"),
]
test_pipeline = [
    dict(type="LoadImageFromFile"),
    dict(type="Resize", scale=(1333, 800), keep_ratio=True),
    dict(type="LoadAnnotations"),
    dict(type="PackDetInputs"),
]

train_dataloader = dict(
    batch_size=2,
    num_workers=2,
    persistent_workers=True,
    sampler=dict(type="DefaultSampler", shuffle=True),
    dataset=dict(
        type="NWPUDataset",
        data_root=data_root,
        protocol="20-20-60",
        split="trainval",
        pipeline=train_pipeline,
    ),
)
test_dataloader = dict(
    batch_size=1,
    num_workers=2,
    sampler=dict(type="DefaultSampler", shuffle=False),
    dataset=dict(
        type="NWPUDataset",
        data_root=data_root,
        protocol="20-20-60",
        split="test",
        test_mode=True,
        pipeline=test_pipeline,
    ),
)
test_evaluator = dict(type="GIoUMetric")
test_cfg = dict(type="TestLoop")
