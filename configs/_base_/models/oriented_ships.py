# The oriented cascade for one class of long objects, with few of them in a crop.
_base_ = "./oriented_convnext_pico.py"

model = _base_.model
model.rpn_head.anchor_generator.ratios = [0.25, 0.5, 1.0, 2.0, 4.0]
model.roi_head.bbox_head = [dict(head, num_classes=1) for head in model.roi_head.bbox_head]
model.train_cfg.rpn.sampler.num = 128
model.train_cfg.rpn_proposal.update(nms_pre=300, max_per_img=150)
model.train_cfg.rcnn = [
    dict(stage, sampler=dict(stage.sampler, num=64)) for stage in model.train_cfg.rcnn
]
model.test_cfg.update(views=4, rpn=dict(max_per_img=200))
