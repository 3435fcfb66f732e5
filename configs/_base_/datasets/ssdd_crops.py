# For a CPU. These ships are small, so images are enlarged, and cropped at any angle.
_base_ = "./nwpu_small.py"

data_root = "data/ssdd"
ships = dict(type="SSDDDataset", data_root=data_root, protocol=None)
size = (640, 640)
# The labels lie up and left of the ships, as `--errors` measures on val.
shift = (-0.5, -0.75)

train_dataloader = dict(
    batch_size=2,
    dataset=dict(
        **ships,
        pipeline=[
            dict(type="LoadImageFromFile"),
            dict(type="LoadAnnotations"),
            dict(type="UndoLabelShift", shift=shift),
            dict(type="RandomResize", scale=size, ratio_range=(0.75, 1.25), keep_ratio=True),
            dict(type="RandomObjectCrop", size=288, rotate=0.5, anywhere=0.1),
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
test_evaluator = dict(label_shift=shift)
