_base_ = "./adamw_recipe.py"

# The layers that regress begin near 0, and a thin box counts only once they place it closely.
optim_wrapper = dict(
    paramwise_cfg=dict(custom_keys=dict(fc_reg=dict(lr_mult=5), rpn_reg=dict(lr_mult=3)))
)
