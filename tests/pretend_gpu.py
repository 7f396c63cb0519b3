"""A stand-in CUDA device for a machine with no GPU. It computes on the CPU, under CUDA's rules.

Python sees its tensors on "cuda", and PyTorch's C++ code, autograd included, sees them on "meta".
"""

import contextlib
from unittest import mock

import torch
from torch.overrides import TorchFunctionMode
from torch.utils._python_dispatch import (
    TorchDispatchMode,
    _disable_current_modes,
    return_and_correct_aliasing,
)
from torch.utils._pytree import tree_leaves, tree_map

aten = torch.ops.aten
CPU, META, CUDA = map(torch.device, ("cpu", "meta", "cuda:0"))
WAITS_FOR_THE_DEVICE = {torch.Tag.data_dependent_output, torch.Tag.dynamic_output_shape}
INDEXING = {aten.index, aten.index_put, aten.index_put_, aten._index_put_impl_}
COPIES = {aten._to_copy, aten.copy_}
capturing = []  # the graph that is being captured, if any


class OnGPU(torch.Tensor):
    __torch_function__ = torch._C._disabled_torch_function_impl

    def __new__(cls, values):
        layout = values.shape, values.stride(), values.storage_offset()
        tensor = cls._make_wrapper_subclass(cls, *layout, dtype=values.dtype, device=META)
        tensor.host = values
        return tensor

    def __repr__(self):
        return f"OnGPU({self.host!r})"

    def __format__(self, spec):
        return format(self.host, spec)

    def __deepcopy__(self, memo):
        copy = self.detach().clone()
        return torch.nn.Parameter(copy) if isinstance(self, torch.nn.Parameter) else copy

    def tolist(self):
        return self.cpu().tolist()

    @classmethod
    def __torch_dispatch__(cls, op, types, args=(), kwargs=None):
        return dispatch(op, args, kwargs or {})


def dispatch(op, args, kwargs):
    tensors = [x for x in tree_leaves((args, kwargs)) if isinstance(x, torch.Tensor)]
    on_host, target = [x for x in tensors if not isinstance(x, OnGPU)], kwargs.get("device")
    if len(on_host) == len(tensors) and target != META:
        if capturing and any(x.dim() for x in tensors):
            raise RuntimeError(f"{op} works on the CPU during capture, and would not be replayed")
        return op(*args, **kwargs)
    if op.name() in torch._library.custom_ops.OPDEFS:  # look inside our own operators
        with Dispatch():
            return torch._library.custom_ops.OPDEFS[op.name()]._init_fn(*args, **kwargs)
    if op.namespace not in ("aten", "prim"):
        raise RuntimeError(f"{op} has no CUDA kernel")
    if op.has_kernel_for_dispatch_key("CompositeImplicitAutograd"):
        with Dispatch():
            return op.decompose(*args, **kwargs)

    copies = op.overloadpacket in COPIES
    stays = target == META if target else not (copies and not isinstance(args[0], OnGPU))
    check(op, args, on_host, stays, creates=target is not None)
    host_args, host_kwargs = tree_map(to_host, (args, kwargs))
    result = op(*host_args, **host_kwargs)
    if capturing and not op.is_view:
        capturing[-1].append((op, host_args, host_kwargs, result))
    if not stays:
        return result.clone() if op is aten._to_copy.default else result
    return wrapped(op, args, kwargs, result)


def check(op, args, on_host, stays, creates):
    """Raises where CUDA would."""
    indexes = op.overloadpacket in INDEXING and isinstance(args[0], OnGPU)
    transfers = indexes or op.overloadpacket in COPIES
    if any(x.dim() for x in on_host) and not (transfers or creates):
        raise RuntimeError(f"{op}: expected all tensors to be on the same device")
    if capturing:
        by_mask = indexes and any(x is not None and x.dtype == torch.bool for x in args[1])
        waits = by_mask if indexes else WAITS_FOR_THE_DEVICE & set(op.tags)
        if waits or not stays or (on_host and transfers):
            raise RuntimeError(f"{op} is not permitted while a stream is capturing")
    if op.overloadpacket in (aten._fused_adamw_, aten._fused_adam_):
        for group in zip(*args[:4], strict=True):
            if len({(x.dtype, x.squeeze().stride()) for x in group}) > 1:
                raise RuntimeError(
                    "fused Adam needs one dtype and layout for a parameter's tensors"
                )


def to_host(value):
    return (
        value.host
        if isinstance(value, OnGPU)
        else CPU
        if isinstance(value, torch.device)
        else value
    )


def wrapped(op, args, kwargs, result):
    # A view of an ordinary tensor is an ordinary tensor, even in inference mode.
    ordinary = op.is_view and torch.is_inference_mode_enabled() and not args[0].is_inference()
    with torch.inference_mode(False) if ordinary else contextlib.nullcontext():
        tensors = tree_map(lambda x: OnGPU(x) if isinstance(x, torch.Tensor) else x, result)
    if torch.Tag.inplace_view in op.tags:
        return return_and_correct_aliasing(op, args, kwargs, tensors)
    return kwargs.get("out", args[0]) if op._schema.is_mutable and result is not None else tensors


class Dispatch(TorchDispatchMode):
    def __torch_dispatch__(self, op, types, args=(), kwargs=None):
        return dispatch(op, args, kwargs or {})


class DeviceNames(TorchFunctionMode):
    """Translates between "cuda" in Python and "meta" below it."""

    def __torch_function__(self, function, types, args=(), kwargs=None):
        def renamed(value):
            named = isinstance(value, str | torch.device) and str(value).startswith("cuda")
            return META if named else value

        if function is torch.Tensor.pin_memory:
            return args[0].clone()
        if function in (torch.Tensor.to, torch._C._nn._parse_to):
            args = tuple(map(renamed, args))
        if function is torch.Tensor.numpy and (kwargs or {}).get("force"):
            args = (args[0].detach().cpu(),)
        result = function(*args, **{key: renamed(x) for key, x in (kwargs or {}).items()})
        return CUDA if function == torch.Tensor.device.__get__ and result == META else result


class Graph(list):
    """A replay runs the captured operators again, on the same memory, and no Python."""

    @torch.no_grad()
    def replay(self):
        with _disable_current_modes(), torch._C.DisableTorchFunction():
            for op, args, kwargs, result in self:
                for old, new in zip(
                    tree_leaves(result), tree_leaves(op(*args, **kwargs)), strict=True
                ):
                    if isinstance(old, torch.Tensor) and old is not new:
                        old.data.copy_(new)


@contextlib.contextmanager
def capture(graph):
    capturing.append(graph)
    try:
        yield
    finally:
        capturing.pop()


@contextlib.contextmanager
def pretend_gpu():
    cuda = {
        "is_available": lambda: True,
        "device_count": lambda: 1,
        "synchronize": lambda: None,
        "is_bf16_supported": lambda **_: True,
        "get_device_name": lambda: "pretend",
        "CUDAGraph": Graph,
        "graph": capture,
        "Stream": mock.Mock,
        "current_stream": mock.Mock,
        "stream": lambda _: contextlib.nullcontext(),
        "is_current_stream_capturing": lambda: bool(capturing),
    }
    # In a CUDA build of PyTorch, the optimisers ask this stream whether it is capturing.
    stream = mock.Mock(is_capturing=cuda["is_current_stream_capturing"])
    with (
        mock.patch.multiple(torch.cuda, **cuda),
        mock.patch.object(torch.accelerator, "current_stream", lambda: stream),
        DeviceNames(),
        Dispatch(),
    ):
        yield
