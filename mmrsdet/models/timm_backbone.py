"""TimmBackbone: any of timm's networks that gives a pyramid of feature maps."""

from collections.abc import Sequence
from typing import Any, cast

from mmdet.registry import MODELS
from mmengine.model import BaseModule
from mmengine.runner.checkpoint import CheckpointLoader
from torch import Tensor, nn

from mmrsdet.errors import InputError


@MODELS.register_module()
class TimmBackbone(BaseModule):
    """The network's stages, each followed by a layer norm, as ConvNeXt's differ widely in scale.

    Args:
        name: timm's name for the architecture, such as "convnext_tiny".
        out_indices: The stages to give to the neck.
        frozen: The beginnings of the names of the parameters that are not trained.
        init_cfg: `dict(type="Pretrained", checkpoint=...)`, with weights in timm's naming.
        settings: For `timm.create_model`, such as `drop_path_rate`.
    """

    def __init__(
        self,
        name: str,
        out_indices: Sequence[int] = (0, 1, 2, 3),
        frozen: Sequence[str] = (),
        init_cfg: dict | None = None,
        **settings: Any,
    ) -> None:
        import timm  # Slow to import, and most configs do not need it.

        super().__init__(init_cfg)
        if not timm.is_model(name):
            raise InputError(f"timm has no model named {name!r}; see timm.list_models()")
        self.out_indices = list(out_indices)
        self.network = cast(Any, timm.create_model(name, **settings))
        self.network.prune_intermediate_layers(self.out_indices, prune_norm=True)
        # What remains of the classifier would get no gradient, which distributed training refuses.
        self.network.head = nn.Identity()
        self.norms = nn.ModuleList(
            timm.layers.LayerNorm2d(self.network.feature_info[index]["num_chs"])
            for index in self.out_indices
        )
        for key, parameter in self.network.named_parameters():
            parameter.requires_grad = not key.startswith(tuple(frozen))

    def init_weights(self) -> None:
        if not self.init_cfg:
            return
        source = self.init_cfg["checkpoint"]  # type: ignore[call-overload]
        saved = CheckpointLoader.load_checkpoint(source, "cpu")
        weights = saved.get("state_dict", saved)
        for key, own in self.network.state_dict().items():
            if key not in weights or weights[key].shape != own.shape:
                raise InputError(f"{source} has no {key} that fits; give this backbone's weights")
        self.network.load_state_dict(weights, strict=False)

    def forward(self, images: Tensor) -> tuple[Tensor, ...]:
        stages = self.network.forward_intermediates(
            images, self.out_indices, intermediates_only=True
        )
        maps = tuple(norm(stage) for norm, stage in zip(self.norms, stages, strict=True))
        # The norms give channels-last maps, which mmcv's compiled operators silently misread. They
        # stay so only where the weights were given that layout too, as on the fast path.
        is_stock = all(weight.is_contiguous() for weight in self.network.parameters())
        return tuple(level.contiguous() for level in maps) if is_stock else maps
