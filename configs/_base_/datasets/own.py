# A user's own data, in any format. The config that inherits this gives its folder and pipelines.
num_classes = "auto"
validate = True
# On a CPU, workers would only take cores from the network.
gpu_num_workers = 8

train_dataloader = dict(
    num_workers=0,
    sampler=dict(type="DefaultSampler", shuffle=True),
    dataset=dict(type="FolderDataset", split="train"),
)
test_dataloader = dict(
    batch_size=1,
    num_workers=0,
    sampler=dict(type="DefaultSampler", shuffle=False),
    dataset=dict(type="FolderDataset", split="test", test_mode=True),
)
test_evaluator = dict(type="GIoUMetric")
test_cfg = dict(type="TestLoop")
