# For a CPU. These ships are large, so images are shrunk, and cropped at any angle.
_base_ = "./nwpu_small.py"

data_root = "data/hrsc2016"
ships = dict(type="HRSCDataset", data_root=data_root, protocol=None)
size = (480, 480)

train_dataloader = dict(
    batch_size=2,
    dataset=dict(
        **ships,
        pipeline=[
            dict(type="LoadImageFromFile"),
            dict(type="LoadAnnotations"),
            dict(type="RandomResize", scale=size, ratio_range=(0.75, 1.25), keep_ratio=True),
            dict(type="RandomObjectCrop", size=288, rotate=0.5),
            dict(type="RandomQuarterTurn"),
            dict(type="PackDetInputs"),
        ],
    ),
)
test_dataloader = dict(
    dataset=dict(
        **ships,
        pipeline=[
            dict(type="LoadImageFromFile"),
            dict(type="Resize", scale=size, keep_ratio=True),
            dict(type="LoadAnnotations"),
            dict(type="PackDetInputs"),
        ],
    )
)
