# The oriented cascade on ConvNeXt-Pico, which takes under a third of ConvNeXt-T's arithmetic.
_base_ = "./oriented_convnext.py"

model = _base_.model
model.backbone.update(name="convnext_pico", drop_path_rate=0.05)
model.backbone.init_cfg.checkpoint = "hf://timm/convnext_pico.d1_in1k"
model.neck.update(in_channels=[64, 128, 256, 512], out_channels=64)
model.rpn_head.update(in_channels=64, feat_channels=64)
model.roi_head.bbox_roi_extractor.out_channels = 64
model.roi_head.bbox_head = [dict(head, in_channels=4 * 64) for head in model.roi_head.bbox_head]
