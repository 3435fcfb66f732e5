_base_ = [
    "../_base_/models/cascade_convnext_gpu.py",
    "../_base_/datasets/rsod.py",
    "../_base_/schedules/adamw_recipe.py",
]

model = _base_.model
model.roi_head.bbox_head = [dict(head, num_classes=4) for head in model.roi_head.bbox_head]
train_pipeline = [
    dict(type="LoadImageFromFile"),
    dict(type="LoadAnnotations"),
    dict(type="RandomResize", scale=(1333, 800), ratio_range=(0.7, 1.3), keep_ratio=True),
    dict(type="RandomQuarterTurn"),
    dict(type="PackDetInputs"),
]
train_dataloader = dict(dataset=dict(pipeline=train_pipeline))
train_cfg = dict(max_epochs=36)
