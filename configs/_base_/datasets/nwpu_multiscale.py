# Crops around objects, from images at 0.7 to 1.3 times the size at which they are tested.
_base_ = "./nwpu_small.py"

train_dataloader = dict(
    batch_size=2,
    dataset=dict(
        pipeline=[
            dict(type="LoadImageFromFile"),
            dict(type="LoadAnnotations"),
            dict(type="RandomResize", scale=(896, 576), ratio_range=(0.7, 1.3), keep_ratio=True),
            dict(type="RandomObjectCrop", size=352),
            dict(type="RandomQuarterTurn"),
            dict(type="PackDetInputs"),
        ]
    ),
)
test_dataloader = dict(
    dataset=dict(
        pipeline=[
            dict(type="LoadImageFromFile"),
            dict(type="Resize", scale=(896, 576), keep_ratio=True),
            dict(type="LoadAnnotations"),
            dict(type="PackDetInputs"),
        ]
    )
)
