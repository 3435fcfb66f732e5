# For a CPU: crops around objects teach far more in a minute than whole images do.
_base_ = "./nwpu_small.py"

resize = dict(type="Resize", scale=(896, 576), keep_ratio=True)
train_dataloader = dict(
    batch_size=2,
    dataset=dict(
        pipeline=[
            dict(type="LoadImageFromFile"),
            dict(type="LoadAnnotations"),
            resize,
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
            resize,
            dict(type="LoadAnnotations"),
            dict(type="PackDetInputs"),
        ]
    )
)
