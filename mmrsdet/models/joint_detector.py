"""Several detectors on one backbone: the future work that Körez et al. (2020) name."""

from collections.abc import Mapping, Sequence
from typing import Any

from mmdet.models import BaseDetector
from mmdet.models.utils import rename_loss_dict
from mmdet.registry import MODELS
from mmdet.structures import DetDataSample
from mmengine.model import ModuleList
from torch import Tensor, nn

from mmrsdet.errors import InputError

Maps = tuple[Tensor, ...]


@MODELS.register_module()
class SharedLevels(nn.Module):
    """Stands for a member's backbone, and hands on some of the maps of the shared one."""

    def __init__(self, out_indices: Sequence[int]) -> None:
        super().__init__()
        self.out_indices = out_indices

    def forward(self, maps: Maps) -> Maps:
        return tuple(maps[index] for index in self.out_indices)


@MODELS.register_module()
class JointDetector(BaseDetector):
    """Trains its members on the sum of their losses, and fuses their boxes in one pass.

    Args:
        backbone: The one that all members read.
        members: By name, any detector's config with `SharedLevels` as its backbone.
        fusion: The arguments of a `WeightedBoxEnsemble`. By default all members weigh the same.
        test_cfg: `member=NAME` gives that member's boxes alone, as fitting a fusion needs.
    """

    def __init__(
        self,
        backbone: dict,
        members: Mapping[str, dict],
        fusion: dict | None = None,
        test_cfg: dict | None = None,
        data_preprocessor: dict | None = None,
        init_cfg: dict | None = None,
    ) -> None:
        super().__init__(data_preprocessor, init_cfg)
        self.backbone = MODELS.build(backbone)
        self.names = sorted(members)
        self.members: Any = ModuleList(MODELS.build(members[name]) for name in self.names)
        fusion = fusion or {"weights": dict.fromkeys(members, 1)}
        self.fusion = MODELS.build({"type": "WeightedBoxEnsemble", **fusion})
        self.alone = (test_cfg or {}).get("member")
        if self.alone not in (None, *self.names):
            raise InputError(f"member={self.alone!r} is unknown; choose from {self.names}")

    def extract_feat(self, batch_inputs: Tensor) -> Maps:
        return self.backbone(batch_inputs)

    def loss(self, batch_inputs: Tensor, batch_data_samples: list[DetDataSample]) -> dict:
        maps = self.extract_feat(batch_inputs)
        losses: dict[str, Any] = {}
        for name, member in zip(self.names, self.members, strict=True):
            losses |= rename_loss_dict(f"{name}.", member.loss(maps, batch_data_samples))
        return losses

    def predict(
        self, batch_inputs: Tensor, batch_data_samples: list[DetDataSample], rescale: bool = True
    ) -> list[DetDataSample]:
        maps = self.extract_feat(batch_inputs)
        predictions = {
            name: member.predict(maps, [sample.clone() for sample in batch_data_samples], rescale)
            for name, member in zip(self.names, self.members, strict=True)
            if self.alone in (None, name)
        }
        return predictions[self.alone] if self.alone else self.fusion(predictions)

    def _forward(self, batch_inputs: Tensor, batch_data_samples: Any = None) -> tuple:
        maps = self.extract_feat(batch_inputs)
        return tuple(member._forward(maps, batch_data_samples) for member in self.members)
