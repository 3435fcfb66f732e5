_base_ = [
    "../_base_/models/cascade_convnext.py",
    "../_base_/datasets/nwpu_multiscale.py",
    "../_base_/schedules/adamw_recipe.py",
]

model = dict(test_cfg=dict(views=4))
train_cfg = dict(max_epochs=76)
