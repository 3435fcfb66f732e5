_base_ = "./nwpu.py"

data_root = "data/dior"
dior = dict(type="DIORDataset", data_root=data_root, protocol=None)

# The paper does not augment DIOR.
train_pipeline = [
    dict(type="LoadImageFromFile"),
    dict(type="LoadAnnotations"),
    dict(type="Resize", scale=(1333, 800), keep_ratio=True),
    dict(type="PackDetInputs"),
]
train_dataloader = dict(dataset=dict(**dior, pipeline=train_pipeline))
test_dataloader = dict(dataset=dior)
