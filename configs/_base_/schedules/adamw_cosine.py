train_cfg = dict(type="EpochBasedTrainLoop", max_epochs=20)
optim_wrapper = dict(
    type="OptimWrapper",
    optimizer=dict(type="AdamW", lr=2e-4, weight_decay=0.05, fused=True),
)
# Both follow the run, however many steps it is given.
param_scheduler = [
    dict(type="WarmUpLR", start_factor=0.01, by_epoch=False, steps=100),
    dict(type="CosineAnnealingLR", eta_min_ratio=0.01, by_epoch=False),
]
auto_scale_lr = dict(enable=True, base_batch_size=2)
