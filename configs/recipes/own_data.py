_base_ = "../ablation/fpn-mlff-igiou_small_nwpu.py"

num_classes = "auto"
own = dict(
    type="COCOFolderDataset",  # or "VOCFolderDataset"
    data_root="data/own",
    protocol="60-20-20",  # used only if the data has no split of its own
)
train_dataloader = dict(dataset=dict(**own, split="train"))
test_dataloader = dict(dataset=dict(**own, split="test"))
validate = True
