# The recipe's rates and crops, on a backbone that suits a CPU without bfloat16.
_base_ = [
    "../../configs/_base_/models/cascade_convnext_pico.py",
    "../../configs/_base_/datasets/nwpu_multiscale.py",
    "../../configs/_base_/schedules/adamw_recipe.py",
]

train_dataloader = dict(dataset=dict(split="train"))
test_dataloader = dict(dataset=dict(split="val"))
train_cfg = dict(max_epochs=16)
