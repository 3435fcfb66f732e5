# For whole images on a GPU: mmdet's usual numbers of RoIs, and anchors for smaller objects.
_base_ = "./cascade_convnext.py"

model = _base_.model
model.rpn_head.anchor_generator.scales = [4]
model.train_cfg.rpn_proposal.update(nms_pre=2000, max_per_img=2000)
model.train_cfg.rcnn = [
    dict(stage, sampler=dict(stage.sampler, num=512)) for stage in model.train_cfg.rcnn
]
model.test_cfg.update(views=4, rpn=dict(nms_pre=2000, max_per_img=2000))
