_base_ = [
    "../_base_/models/cascade_convnext_gpu.py",
    "../_base_/datasets/rsod.py",
    "../_base_/datasets/multiscale_pipeline.py",
    "../_base_/schedules/adamw_recipe.py",
]

model = _base_.model
model.roi_head.bbox_head = [dict(head, num_classes=4) for head in model.roi_head.bbox_head]
train_dataloader = dict(dataset=dict(pipeline=_base_.multiscale_pipeline))
train_cfg = dict(max_epochs=36)
