_base_ = "../ablation/fpn-mlff-igiou_small_nwpu.py"

num_classes = "auto"
validate = True
# With no protocol, the data's own split is used, or else 60-20-20.
own = dict(type="FolderDataset", data_root="data/own", protocol=None)
train_dataloader = dict(dataset=dict(**own, split="train"))
test_dataloader = dict(dataset=dict(**own, split="test"))
