import torch
from mmengine.registry import DefaultScope

from mmrsdet.models.adaptive_pooling_head import AdaptivePoolingBBoxHead


def test_each_level_has_its_own_fc1_and_the_largest_wins():
    torch.manual_seed(0)
    with DefaultScope.overwrite_default_scope("mmdet"):
        head = AdaptivePoolingBBoxHead(in_channels=3, fc_out_channels=8, num_classes=2)
    head.init_weights()
    levels = torch.randn(4, 5, 3, 7, 7)
    first, second = head.shared_fcs
    fused = first[0](levels[0].flatten(1)).relu()
    for fc, level in zip(first, levels, strict=True):
        fused = torch.maximum(fused, fc(level.flatten(1)).relu())
    scores, _ = head(torch.cat([*levels], dim=1))
    torch.testing.assert_close(scores, head.fc_cls(second(fused).relu()))
    scores.sum().backward()
    assert len(first) == 4 and all(fc.weight.grad.any() for fc in first)
