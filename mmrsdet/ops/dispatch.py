"""How an operator joins torch's dispatcher, as `torch.ops.mmrsdet.NAME`.

    @Operator
    def double(input: Tensor) -> Tensor:   # The portable form, whose annotations give the schema.
        return 2 * input

    @double.kernel("cpu")                  # A faster way on one kind of device.
    @double.fake                           # Empty results with the kernel's shapes and strides.
    @double.flops                          # From the arguments' shapes, for torch's counter.
    double.gradient(backward, save)        # The kernel's; torch differentiates the portable form.

Arguments are positional, and the first is a tensor or a list of them, which decides the device.
A kernel returns new tensors and changes none of its arguments. Autocast does not cast them.
"""

from collections.abc import Callable
from functools import update_wrapper
from typing import Any, Generic, ParamSpec, TypeVar

import torch
from torch import Tensor
from torch.utils.flop_counter import register_flop_formula

Arguments = ParamSpec("Arguments")
Result = TypeVar("Result")
Function = TypeVar("Function", bound=Callable)

_LIBRARY = torch.library.Library("mmrsdet", "FRAGMENT")


def is_recording() -> bool:
    """Whether `torch.jit.trace` or `torch.export` is writing a graph for others to read."""
    return torch.jit.is_tracing() or torch.compiler.is_exporting()


class Operator(Generic[Arguments, Result]):
    """A function in plain torch and torchvision, with faster kernels behind the dispatcher.

    The function itself runs on a device that has no kernel, and while a graph is recorded. A
    trace or an export therefore loads without mmrsdet, and holds what other tools understand.
    """

    def __init__(self, portable: Callable[Arguments, Result]) -> None:
        update_wrapper(self, portable)
        self.portable = portable
        self.name = portable.__name__.lstrip("_")
        self.device_types: set[str] = set()
        _LIBRARY.define(self.name + torch.library.infer_schema(portable, mutates_args=()))
        self.dispatched = getattr(torch.ops.mmrsdet, self.name).default

    def __call__(self, *args: Arguments.args, **kwargs: Arguments.kwargs) -> Result:
        first: Any = args[0]
        device = (first if isinstance(first, Tensor) else first[0]).device
        if device.type in self.device_types and not is_recording():
            return self.dispatched(*args, **kwargs)
        return self.portable(*args, **kwargs)

    def kernel(self, device_type: str) -> Callable[[Function], Function]:
        def register(function: Function) -> Function:
            _LIBRARY.impl(self.name, function, device_type.upper())
            self.device_types.add(device_type)
            return function

        return register

    def fake(self, function: Function) -> Function:
        torch.library.register_fake(self.dispatched, function, lib=_LIBRARY)
        return function

    def flops(self, formula: Function) -> Function:
        """`formula` gets each tensor's shape, and `out_shape`. A multiply-add counts as two."""
        register_flop_formula(self.dispatched.overloadpacket)(formula)
        return formula

    def gradient(self, backward: Callable, save: Callable) -> None:
        """`save(ctx, inputs, output)` and `backward(ctx, gradient)`, as in `autograd.Function`."""
        torch.library.register_autograd(self.dispatched, backward, setup_context=save, lib=_LIBRARY)


def cpu_operator(function: Callable[Arguments, Result]) -> Operator[Arguments, Result]:
    """An operator that is a CPU kernel alone, and so appears by name in a recorded graph."""
    operator = Operator(function)
    operator.kernel("cpu")(function)
    operator.portable = operator.dispatched
    return operator
