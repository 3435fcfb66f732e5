_base_ = "./convnext_cascade.py"

model = _base_.model
model.roi_head.update(num_stages=1, stage_loss_weights=[1], bbox_head=model.roi_head.bbox_head[:1])
model.train_cfg.rcnn = model.train_cfg.rcnn[:1]
