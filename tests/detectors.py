"""Detectors cut down in width, and one step of each on a small batch."""

import copy
from functools import cache

import torch
from mmdet.models import BBoxHead, EmbeddingRPNHead
from mmdet.registry import MODELS
from mmdet.testing import demo_mm_inputs
from mmengine.registry import init_default_scope

import mmrsdet.plugin  # noqa: F401
from mmrsdet.engine.config import read_config, skip_pretrained_weights
from mmrsdet.models.oriented.boxes import from_upright, regularised
from mmrsdet.models.oriented.heads import OrientedBBoxHead
from mmrsdet.settings.tree import sections

# Settings that mmdet's configs leave at their defaults.
_DEFAULTS = {
    "ResNet": dict(base_channels=64),
    "StandardisedDeformResNet": dict(base_channels=64),
    "ResNeXt": dict(base_channels=64, base_width=32),
    "FCNMaskHead": dict(in_channels=256, conv_out_channels=256),
}
_LIMITS = dict(
    nms_pre=20, max_per_img=20, num=16, num_queries=20, num_proposals=20, num_dn_queries=4,
    num_layers=1, stacked_convs=1, num_convs=1, num_groups=2, score_thr=0,
)  # fmt: skip


# One config for each way in which the shipped ones put a network together.
SHIPPED = [
    "fpn_small_nwpu",
    "fpn-mlff-igiou_r50_nwpu",
    "fpn-mlff-sum_small_nwpu",
    "fpn-giou_small_nwpu",
    "faster-rcnn-c4_r50_nwpu",
    "mask-rcnn_r50_nwpu",
    "panet_small_nwpu",
    "improved-frcnn_small_nwpu",
    "retinanet_small_nwpu",
    "joint_small_nwpu",
    "ssd_r50_nwpu",
    "cascade-mlff-igiou_convnext_dior",
    "oriented-rcnn_r50_dota",
    "oriented-cascade_convnext_hrsc",
]
_read_once = cache(read_config)


def narrow_config(name, settings=None):
    config = copy.deepcopy(_read_once(name))
    config.merge_from_dict(settings or {})
    skip_pretrained_weights(config)
    factor = 4 if config.model.backbone.get("depth") == 18 else 16
    widths = ("channels", "channel", "dims", "num_feats")
    if config.model.type == "DINO":  # Its code fixes the transformer's width.
        widths = ("base_channels", "in_channels", "feedforward_channels")
    for section in sections(config.model):
        section.update(_DEFAULTS.get(section.get("type"), {}) | dict(section))
        if section.get("type") == "TimmBackbone":
            dims = tuple(config.model.neck.in_channels)
            section.update(dims=dims, depths=(1, 1, 1, 1), drop_path_rate=0)
        if section.get("type") == "ResLayer":
            # Its widths are fixed, and this stage's are a sixteenth of the usual one's.
            section.update(depth=18, stage=1)
        for key, value in section.items():
            if key.endswith(widths):
                section[key] = _narrow(value, factor)
            elif key in _LIMITS and value is not None:
                section[key] = min(value, _LIMITS[key])
    return config


def _narrow(width, factor):
    return width // factor if isinstance(width, int) else type(width)(w // factor for w in width)


def build(settings):
    """With no weight at 0, so that batch norm and deformable offsets do something."""
    init_default_scope("mmdet")
    torch.manual_seed(0)
    model = MODELS.build(settings)
    if isinstance(getattr(model, "rpn_head", None), EmbeddingRPNHead):
        model.rpn_head.init_weights()
    if hasattr(model, "level_embed"):  # DINO leaves it as empty memory.
        torch.nn.init.normal_(model.level_embed)
    for tensor in model.state_dict().values():
        if tensor.is_floating_point() and tensor.min() == tensor.max():
            tensor += 0.02 * torch.rand_like(tensor)
    return model


def batch(model, training=True, objects=(3, 1)):
    shapes = [(3, 96, 128), (3, 64, 96)]
    data = demo_mm_inputs(2, shapes, list(objects), num_classes=10, with_mask=training)
    if any(isinstance(part, OrientedBBoxHead) for part in model.modules()):
        for sample in data["data_samples"]:
            truths = sample.gt_instances
            boxes = from_upright(truths.bboxes)
            boxes[:, 4] = torch.linspace(-1.2, 0.7, len(boxes))
            truths.bboxes = regularised(boxes)
            truths.labels %= next(m.num_classes for m in model.modules() if isinstance(m, BBoxHead))
    return model.data_preprocessor(data, training)


def losses(model):
    """By name, the total as "loss"."""
    torch.manual_seed(1)
    total, by_name = model.parse_losses(model.train()(**batch(model), mode="loss"))
    return {key: value for key, value in by_name.items() if "loss" in key} | {"loss": total}


def gradients(model):
    return {name: p.grad for name, p in model.named_parameters() if p.grad is not None}


@torch.no_grad()
def detections(model):
    return model.eval()(**batch(model, training=False), mode="predict")[0].pred_instances


def distance(found, expected):
    """Between two dictionaries of tensors, relative to the size of the second."""
    assert found.keys() == expected.keys()
    found, expected = (
        torch.cat([tensors[key].detach().cpu().flatten() for key in expected])
        for tensors in (found, expected)
    )
    return ((found - expected).norm() / expected.norm()).item()
