"""mmdet's ResNet, with each convolution fused with what follows it."""

from mmdet.models import ResNet
from mmdet.models.backbones.resnet import BasicBlock, Bottleneck
from torch import Tensor, nn

from mmrsdet.models.fast.layers import conv_norm


def is_plain_block(block: BasicBlock | Bottleneck) -> bool:
    return not block.with_cp and not getattr(block, "with_plugins", False)


def _shortcut(downsample: nn.Sequential | None, x: Tensor) -> Tensor:
    if downsample is None:
        return x
    *pools, conv, norm = downsample
    for pool in pools:
        x = pool(x)
    return conv_norm(conv, norm, x)


class FusedBasicBlock(BasicBlock):
    def forward(self, x: Tensor) -> Tensor:
        hidden = conv_norm(self.conv1, self.norm1, x, relu=True)
        return conv_norm(self.conv2, self.norm2, hidden, _shortcut(self.downsample, x), relu=True)


class FusedBottleneck(Bottleneck):
    def forward(self, x: Tensor) -> Tensor:
        hidden = conv_norm(self.conv1, self.norm1, x, relu=True)
        hidden = conv_norm(self.conv2, self.norm2, hidden, relu=True)
        return conv_norm(self.conv3, self.norm3, hidden, _shortcut(self.downsample, x), relu=True)


class FusedResNet(ResNet):
    def forward(self, x: Tensor) -> tuple[Tensor, ...]:
        x = self.stem(x) if self.deep_stem else conv_norm(self.conv1, self.norm1, x, relu=True)
        x = self.maxpool(x)
        outputs = []
        for stage, name in enumerate(self.res_layers):
            x = getattr(self, name)(x)
            if stage in self.out_indices:
                outputs.append(x)
        return tuple(outputs)
