train_cfg = dict(type="EpochBasedTrainLoop", max_epochs=12)
optim_wrapper = dict(
    type="OptimWrapper",
    optimizer=dict(type="SGD", lr=0.0025, momentum=0.9, weight_decay=1e-4, fused=True),
)
# Both follow the run, however many steps it is given. Of 12 epochs, the shares are 8 and 11.
param_scheduler = [
    dict(type="WarmUpLR", start_factor=0.001, by_epoch=False, steps=500),
    dict(type="StepDecayLR", shares=[2 / 3, 11 / 12], gamma=0.1, convert_to_iter_based=True),
]
auto_scale_lr = dict(enable=True, base_batch_size=2)
