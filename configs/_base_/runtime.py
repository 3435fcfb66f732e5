_base_ = "mmdet::_base_/default_runtime.py"

custom_imports = dict(imports=["mmrsdet.plugin"], allow_failed_imports=False)
custom_hooks = [
    dict(type="DivergenceHook"),
    dict(type="EpochSeedHook"),
    dict(type="TrainingImagesHook"),
    dict(type="ZeroMomentumHook"),
    dict(type="ClassCountHook"),
    dict(type="SamePixelsHook"),
]
default_hooks = dict(checkpoint=dict(max_keep_ckpts=2))
randomness = dict(seed=0)
