"""Convolutions and linear layers that absorb frozen batch norm, a residual sum and ReLU."""

from collections.abc import Callable
from typing import Any
from weakref import WeakKeyDictionary

import torch
from mmcv.cnn import ConvModule
from torch import Tensor, nn

from mmrsdet.models.fast.precision import compute_dtype
from mmrsdet.ops.convolution import Geometry, fused_conv2d, packed_for
from mmrsdet.ops.folding import scale_filters
from mmrsdet.ops.linear import linear
from mmrsdet.ops.numba_support import is_watched

Weights = tuple[Tensor, Tensor | None]

# Kept apart from the layers, so that copies and checkpoints never hold them.
_inference_weights: WeakKeyDictionary[nn.Module, tuple[list, Weights]] = WeakKeyDictionary()


class _Prepared(nn.Module):
    """A layer that prepares its weights on every call in training, and once for inference."""

    weight: Tensor
    bias: Any

    def train(self, mode: bool = True) -> Any:
        # Fused optimisers and weight averaging write without counting a new version.
        _inference_weights.pop(self, None)
        return super().train(mode)

    def _weights(
        self, dtype: torch.dtype, norm: Any = None, pack: Callable = lambda weight: weight
    ) -> Weights:
        if self.training or torch.is_grad_enabled() or is_watched() or self.weight.is_inference():
            return _folded(self, norm, dtype)
        sources = [self.weight, self.bias]
        if norm is not None:
            sources += [norm.weight, norm.bias, norm.running_mean, norm.running_var]
        state = [dtype, *((t.data_ptr(), t._version) for t in sources if t is not None)]
        if self not in _inference_weights or _inference_weights[self][0] != state:
            weight, bias = _folded(self, norm, dtype)
            _inference_weights[self] = state, (pack(weight), bias)
        return _inference_weights[self][1]


def _folded(layer: Any, norm: Any, dtype: torch.dtype) -> Weights:
    weight, bias = layer.weight, layer.bias
    if norm is not None:
        scale = norm.weight * torch.rsqrt(norm.running_var + norm.eps)
        centre = norm.running_mean if bias is None else norm.running_mean - bias
        weight, bias = scale_filters(weight, scale, dtype), norm.bias - centre * scale
    return weight.to(dtype), None if bias is None else bias.to(dtype)


class FusedConv2d(_Prepared, nn.Conv2d):
    def forward(
        self,
        input: Tensor,
        norm: nn.Module | None = None,
        residual: Tensor | None = None,
        relu: bool = False,
    ) -> Tensor:
        geometry = Geometry(self.stride, self.padding, self.dilation, self.groups)  # type: ignore[arg-type]
        input = input.to(compute_dtype(input))
        residual = None if residual is None else residual.to(input.dtype)
        weights = self._weights(input.dtype, norm, lambda w: packed_for(input, w, geometry))
        return fused_conv2d(input, *weights, geometry, residual, relu)


class FastLinear(_Prepared, nn.Linear):
    def forward(self, input: Tensor) -> Tensor:
        input = input.to(compute_dtype(input))
        return linear(input, *self._weights(input.dtype))


class Float32Linear(nn.Linear):
    """A head's last layer. It is cheap, and scores in bfloat16 would often tie."""

    def forward(self, input: Tensor) -> Tensor:
        with torch.autocast(input.device.type, enabled=False):
            return super().forward(input.to(self.weight.dtype))


def conv_norm(
    conv: nn.Module,
    norm: nn.Module | None,
    input: Tensor,
    residual: Tensor | None = None,
    relu: bool = False,
) -> Tensor:
    """`relu(norm(conv(input)) + residual)` for any layers, in one pass where they allow it."""
    if isinstance(conv, FusedConv2d) and (norm is None or _is_frozen_batch_norm(norm)):
        return conv(input, norm=norm, residual=residual, relu=relu)
    output = conv(input) if norm is None else norm(conv(input))
    if residual is not None:
        output = output + residual
    return output.relu_() if relu else output


def _is_frozen_batch_norm(norm: Any) -> bool:
    # By exact type, as a subclass may compute something else.
    is_batch_norm = type(norm) in (nn.BatchNorm2d, nn.SyncBatchNorm)
    return bool(is_batch_norm and norm.affine and norm.track_running_stats and not norm.training)


class FusedConvModule(ConvModule):
    @staticmethod
    def can_replace(module: ConvModule) -> bool:
        relu_or_none = not module.with_activation or type(module.activate) is nn.ReLU
        in_order = module.order == ("conv", "norm", "act")
        return relu_or_none and in_order and not module.with_explicit_padding

    def forward(self, x: Tensor, activate: bool = True, norm: bool = True) -> Tensor:
        relu = activate and self.with_activation
        return conv_norm(self.conv, self.norm if norm else None, x, relu=relu)
