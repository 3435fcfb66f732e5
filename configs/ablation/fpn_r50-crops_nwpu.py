# The paper's network on the small tier's crops and length, which a CPU can finish.
_base_ = [
    "../_base_/models/fpn_r50.py",
    "../_base_/datasets/nwpu_crops.py",
    "../_base_/schedules/adamw_cosine.py",
    "../_base_/runtime.py",
]

# The images are smaller, and a crop is a third of one.
model = dict(
    rpn_head=dict(anchor_generator=dict(scales=[6])),
    train_cfg=dict(
        rpn_proposal=dict(nms_pre=500, max_per_img=500),
        rcnn=dict(sampler=dict(num=128)),
    ),
    test_cfg=dict(rpn=dict(max_per_img=500), rcnn=dict(score_thr=0.01)),
)
train_cfg = dict(max_epochs=40)
# FC1 has so many inputs that one step of AdamW moves its outputs much further than other layers'.
rates = {"backbone": dict(lr_mult=0.33), "shared_fcs.0": dict(lr_mult=0.25)}
optim_wrapper = dict(optimizer=dict(lr=3e-4), paramwise_cfg=dict(custom_keys=rates))
default_hooks = dict(checkpoint=dict(interval=2))
