_base_ = "./nwpu.py"

data_root = "data/hrsc2016"
hrsc = dict(type="HRSCDataset", data_root=data_root, protocol=None)

train_dataloader = dict(
    dataset=dict(
        **hrsc,
        pipeline=[
            dict(type="LoadImageFromFile"),
            dict(type="LoadAnnotations"),
            dict(type="Resize", scale=(1333, 800), keep_ratio=True),
            dict(type="RandomQuarterTurn"),
            dict(type="RandomRotation", prob=0.5),
            dict(type="PackDetInputs"),
        ],
    )
)
test_dataloader = dict(dataset=hrsc)
