# mmrotate's schedule for Oriented R-CNN.
_base_ = ["./sgd_12e.py", "../runtime.py"]

optim_wrapper = dict(optimizer=dict(lr=0.005), clip_grad=dict(max_norm=35, norm_type=2))
