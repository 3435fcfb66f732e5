# A second, shorter cycle from the recipe's weights, on larger images and crops.
_base_ = "./cascade-mlff-igiou_convnext_nwpu.py"

load_from = "work_dirs/cascade-mlff-igiou_convnext_nwpu/epoch_76.pth"
_base_.train_dataloader.dataset.pipeline[2].scale = (1152, 736)
_base_.train_dataloader.dataset.pipeline[3].size = 448
_base_.test_dataloader.dataset.pipeline[1].scale = (1152, 736)
train_cfg = dict(max_epochs=20)
optim_wrapper = dict(optimizer=dict(lr=2e-4))
