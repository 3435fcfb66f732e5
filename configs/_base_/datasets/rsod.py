_base_ = "./nwpu.py"

data_root = "data/rsod"
rsod = dict(type="RSODDataset", data_root=data_root, protocol="60-20-20")

train_dataloader = dict(dataset=rsod)
test_dataloader = dict(dataset=rsod)
