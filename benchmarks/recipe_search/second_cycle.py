# The recipe's settings for a second cosine cycle, at half the rate, from fast_backbone's weights.
_base_ = "../../configs/recipes/cascade-mlff-igiou_convnext_nwpu.py"

load_from = "benchmarks/recipe_search/runs/fast_backbone/seed0-d48f5870588f/epoch_16.pth"
model = dict(test_cfg=dict(views=1))
train_dataloader = dict(dataset=dict(split="train"))
test_dataloader = dict(dataset=dict(split="val"))
train_cfg = dict(max_epochs=8)
optim_wrapper = dict(optimizer=dict(lr=2e-4))
