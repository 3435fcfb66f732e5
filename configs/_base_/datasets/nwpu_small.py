_base_ = "./nwpu.py"

# On a CPU, workers would only take cores from the network.
gpu_num_workers = 4
train_dataloader = dict(
    batch_size=1,
    num_workers=0,
    persistent_workers=False,
    dataset=dict(
        pipeline=[
            dict(type="LoadImageFromFile"),
            dict(type="LoadAnnotations"),
            dict(type="Resize", scale=(768, 512), keep_ratio=True),
            dict(type="RandomQuarterTurn"),
            dict(type="PackDetInputs"),
        ]
    ),
)
test_dataloader = dict(
    num_workers=0,
    dataset=dict(
        pipeline=[
            dict(type="LoadImageFromFile"),
            dict(type="Resize", scale=(768, 512), keep_ratio=True),
            dict(type="LoadAnnotations"),
            dict(type="PackDetInputs"),
        ]
    ),
)
