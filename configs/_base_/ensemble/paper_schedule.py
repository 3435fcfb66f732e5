_base_ = ["../schedules/sgd_12e.py", "../runtime.py"]

train_cfg = dict(max_epochs=24)
# Two images a step make for rare, very large gradients in the one-stage models.
optim_wrapper = dict(clip_grad=dict(max_norm=35))
