"""A CUDA device for machines that have none.

Its tensors report `cuda:0`, so autocast and every branch on the device behave as on a GPU, while
the CPU does the arithmetic. Like a GPU, it refuses to mix its tensors with the host's, to hand
them to NumPy, and to run an operator that has no CUDA kernel. Memory that nothing has written
holds NaN. It says nothing of cuDNN, NCCL, the real kernels, memory use or speed. It needs a CUDA
build of torch, and no driver.
"""

import contextlib
import graphlib
from collections import defaultdict
from functools import cache
from unittest import mock

import torch
from torch import Tensor
from torch.utils._python_dispatch import TorchDispatchMode, return_and_correct_aliasing

from mmrsdet.models.fast.precision import has_bfloat16

A100, V100 = (8, 0), (7, 0)
aten = torch.ops.aten
_COPIES = {aten.copy_, aten._to_copy}
_INDEXING = {aten.index, aten.index_put, aten.index_put_, aten._index_put_impl_}
_PRODUCTS = {aten.convolution, aten.convolution_backward, aten.mm, aten.addmm, aten.bmm}
_SOFTMAX = {aten._softmax, aten._log_softmax}
_UNINITIALISED = {aten.empty, aten.empty_like, aten.empty_strided, aten.new_empty}
_FUSED_OPTIMISERS = {aten._fused_sgd_, aten._fused_adam_, aten._fused_adamw_}


class DeviceTensor(Tensor):
    """Its numbers are in `host`, a CPU tensor of the same shape, strides and type."""

    __torch_function__ = torch._C._disabled_torch_function_impl

    def __new__(cls, host):
        layout = host.shape, host.stride(), host.storage_offset()
        tensor = Tensor._make_wrapper_subclass(cls, *layout, dtype=host.dtype, device="cuda:0")
        tensor.host = host
        return tensor

    @classmethod
    def __torch_dispatch__(cls, operator, types, args=(), kwargs=None):
        return _run(operator, args, kwargs or {})

    def numpy(self, *, force=False):
        if not force:
            raise TypeError("can't convert cuda:0 device type tensor to numpy")
        return self.host.numpy(force=True).copy()

    def tolist(self):
        return self.host.tolist()

    def data_ptr(self):
        return self.host.data_ptr()

    def __deepcopy__(self, memo):
        twin = self.detach().clone().requires_grad_(self.requires_grad)
        twin._is_param = getattr(self, "_is_param", False)
        return twin

    def __format__(self, specification):
        return format(self.host, specification)

    def __repr__(self):
        return f"DeviceTensor({self.host})"


class _Device(TorchDispatchMode):
    """Sees the calls that make a first tensor on the device."""

    def __torch_dispatch__(self, operator, types, args=(), kwargs=None):
        return _run(operator, args, kwargs or {})


def _each_tensor(function, value):
    if isinstance(value, Tensor):
        return function(value)
    if type(value) in (list, tuple):
        return type(value)([_each_tensor(function, item) for item in value])
    if type(value) is dict:
        return {key: _each_tensor(function, item) for key, item in value.items()}
    return value


def _run(operator, args, kwargs):
    on_device, on_host = {}, []

    def to_host(tensor):
        if isinstance(tensor, DeviceTensor):
            on_device[id(tensor.host)] = tensor
            return tensor.host
        on_host.append(tensor)
        return tensor

    host_args, host_kwargs = _each_tensor(to_host, (args, kwargs))
    if on_device:
        _refuse_what_cuda_refuses(operator, args, on_host)
    stays = bool(on_device)
    if kwargs.get("device") is not None:
        stays, host_kwargs["device"] = kwargs["device"].type == "cuda", torch.device("cpu")
    compute = _as_cuda_computes if on_device else lambda call, *a, **k: call(*a, **k)
    result = compute(operator, *host_args, **host_kwargs)
    if not stays:
        return result
    if operator.overloadpacket in _UNINITIALISED and result.is_floating_point():
        result.fill_(torch.nan)
    if not operator._schema.is_mutable:
        return _each_tensor(DeviceTensor, result)
    result = _each_tensor(lambda tensor: on_device.get(id(tensor), tensor), result)
    if torch.Tag.inplace_view in operator.tags:
        return return_and_correct_aliasing(operator, args, kwargs, result)
    return result


def _as_cuda_computes(operator, *args, **kwargs):
    name = operator.overloadpacket
    if name in _PRODUCTS and args[0].element_size() == 2:
        # Tensor cores sum in float32.
        result = operator(*_each_tensor(Tensor.float, args), **kwargs)
        return _each_tensor(lambda tensor: tensor.to(args[0].dtype), result)
    if name in _SOFTMAX and args[2]:
        return operator(args[0].float(), args[1], False)
    return operator(*args, **kwargs)


@cache
def _has_cuda_kernel(operator):
    return torch._C._dispatch_has_computed_kernel_for_dispatch_key(operator.name(), "CUDA")


def _refuse_what_cuda_refuses(operator, args, on_host):
    name = operator.overloadpacket
    if operator.namespace != "prim" and not _has_cuda_kernel(operator):
        raise NotImplementedError(f"{operator} has no CUDA kernel")
    if name in _INDEXING and isinstance(args[0], DeviceTensor):
        on_host = [tensor for tensor in on_host if all(tensor is not index for index in args[1])]
    # A host tensor of no dimensions passes as a number, unless it is written to.
    written = operator._schema.is_mutable and any(tensor is args[0] for tensor in on_host)
    if name not in _COPIES and (written or any(tensor.dim() for tensor in on_host)):
        raise RuntimeError(f"Expected all tensors to be on the same device, in {operator}")
    if name in _PRODUCTS and len({each.dtype for each in args if isinstance(each, Tensor)}) > 1:
        raise RuntimeError(f"Expected all tensors to have the same type, in {operator}")
    if name in _FUSED_OPTIMISERS:
        for group in zip(*filter(None, args[:3]), strict=True):
            if len(set(map(_strides_that_matter, group))) > 1:
                raise RuntimeError(f"Expected all tensors to have the same layout, in {operator}")


def _strides_that_matter(tensor):
    return tuple(step for step, size in zip(tensor.stride(), tensor.shape, strict=True) if size > 1)


@torch.no_grad()
def _backward(outputs, gradients, keep_graph, create_graph, inputs, *args, **options):
    """In place of autograd's engine, which asks the driver for streams. The graph is torch's."""
    edge_of = torch.autograd.graph.get_gradient_edge
    arrived = defaultdict(dict)

    def send(node, slot, gradient):
        expected = node._input_metadata[slot]
        gradient = gradient.sum_to_size(expected.shape).to(expected.dtype)
        earlier = arrived[node].get(slot)
        arrived[node][slot] = gradient if earlier is None else earlier + gradient

    for edge, gradient in zip(map(edge_of, outputs), gradients, strict=True):
        send(edge.node, edge.output_nr, gradient)
    wanted = [edge_of(tensor) for tensor in inputs]
    for node in _readers_first(list(arrived)):
        is_leaf = hasattr(node, "variable")
        if not arrived[node] or (is_leaf and not options["accumulate_grad"]):
            continue
        call = node.apply if isinstance(node, torch.autograd.function.BackwardCFunction) else node
        results = call(*map(arrived[node].get, range(len(node._input_metadata))))
        results = results if isinstance(results, tuple) else (results,)
        if isinstance(node, torch.autograd.function.BackwardCFunction):
            results = _for_tensor_arguments(node, results)
        for (source, slot), result in zip(node.next_functions, results, strict=False):
            if source is not None and result is not None:
                send(source, slot, result)
    return tuple(arrived[edge.node].get(edge.output_nr) for edge in wanted)


def _for_tensor_arguments(node, results):
    """A Python function returns a gradient for each argument, and has an edge for each tensor."""
    needed = (r for r, needs in zip(results, node.needs_input_grad, strict=False) if needs)
    return [None if source is None else next(needed) for source, _ in node.next_functions]


def _readers_first(roots):
    sources, waiting = {}, roots
    while waiting:
        if (node := waiting.pop()) not in sources:
            sources[node] = [source for source, _ in node.next_functions if source is not None]
            waiting += sources[node]
    return reversed(list(graphlib.TopologicalSorter(sources).static_order()))


@contextlib.contextmanager
def _switched(setter, during, after):
    setter(during)
    try:
        yield
    finally:
        setter(after)


def _convert_module(module, *args, convert=torch.nn.Module._apply, **kwargs):
    """A parameter cannot take a tensor of another class as its `data`, so the two change places."""
    swapping = torch.__future__.get_swap_module_params_on_conversion()
    with _switched(torch.__future__.set_swap_module_params_on_conversion, True, swapping):
        return convert(module, *args, **kwargs)


@contextlib.contextmanager
def simulated_cuda(capability=A100):
    """Within this, the machine has one GPU. A V100 has no bfloat16."""
    answers = dict(
        _lazy_init=None,
        current_device=0,
        device_count=1,
        get_device_capability=capability,
        get_device_name="simulated GPU",
        is_available=True,
        is_bf16_supported=True,
        is_current_stream_capturing=False,
        max_memory_allocated=0,
        reset_peak_memory_stats=None,
        synchronize=None,
    )
    driver = {name: lambda *a, answer=answer, **k: answer for name, answer in answers.items()}
    torch._C._ensureCUDADeviceGuardSet()
    has_bfloat16.cache_clear()
    with (
        mock.patch.multiple(torch.cuda, **driver),
        mock.patch("torch.autograd._engine_run_backward", _backward),
        mock.patch("torch.nn.Module._apply", _convert_module),
        # A loaded checkpoint stays on the host, from where `load_state_dict` copies it.
        mock.patch("torch.serialization.default_restore_location", lambda storage, _: storage),
        mock.patch("mmengine.device.utils.DEVICE", "cuda"),
        _switched(torch._C._set_cudnn_enabled, False, torch.backends.cudnn.enabled),
        # This sends `torch.tensor(..., device=...)` through the dispatcher.
        _switched(torch._C._set_only_lift_cpu_tensors, True, False),
        _Device(),
    ):
        yield
