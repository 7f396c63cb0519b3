"""Turns a pure function of tensors, derivatives and all, into one fast call."""

from collections.abc import Callable, Sequence
from typing import Any

import torch
from torch import Tensor
from torch.utils import _pytree as pytree

from replication.learning.compute import Compute, subnormals_as_zero
from replication.learning.fast.hints import add_cpu_hints
from replication.learning.seeding import seeded

Flat = Callable[..., Sequence[Tensor]]


class Kernel:
    """`function`, compiled if `compute` says so, and replayed as a CUDA graph on a GPU.

    Arguments and results are nested containers of tensors or None. The function must change no
    argument. Each new set of shapes is prepared on its first call.
    """

    def __init__(self, function: Callable[..., Any], compute: Compute) -> None:
        self.function, self.compute = function, compute
        self.prepared: dict[tuple, Callable[[list[Tensor]], Any]] = {}

    def __call__(self, *arguments: Any) -> Any:
        if self.compute.device == "cpu" and not self.compute.compiled:
            with subnormals_as_zero():
                return self.function(*arguments)
        leaves, layout = pytree.tree_flatten(arguments)
        shapes = tuple(None if leaf is None else (leaf.shape, leaf.dtype) for leaf in leaves)
        tensors = [leaf.contiguous() for leaf in leaves if leaf is not None]
        if shapes not in self.prepared:
            with seeded(0):  # so that rehearsals use up none of the caller's random numbers
                self.prepared[shapes] = self._prepare(tensors, shapes, layout)
        with subnormals_as_zero():
            return self.prepared[shapes](tensors)

    def _prepare(
        self, example: list[Tensor], shapes: tuple, layout: pytree.TreeSpec
    ) -> Callable[[list[Tensor]], Any]:
        result_layouts: list[pytree.TreeSpec] = []

        def flat(*tensors: Tensor) -> Sequence[Tensor]:
            given = iter(tensors)
            leaves = [None if shape is None else next(given) for shape in shapes]
            results, result_layout = pytree.tree_flatten(
                self.function(*pytree.tree_unflatten(leaves, layout))
            )
            result_layouts[:] = [result_layout]
            return results

        run: Flat = compile_traced(flat, example) if self.compute.compiled else flat
        if self.compute.device == "cuda":
            run = replayed(run, example)
        return lambda tensors: pytree.tree_unflatten(run(*tensors), result_layouts[0])


def traced(function: Callable[..., Any], *example: Any) -> Any:
    """Other tensors that the function uses, such as a module's buffers, become constants."""
    from torch.fx.experimental.proxy_tensor import make_fx

    return make_fx(lambda *x: function(*x), tracing_mode="fake", _allow_non_fake_inputs=True)(
        *example
    )


def compile_traced(function: Flat, example: list[Tensor]) -> Flat:
    """`torch.compile` refuses second derivatives, but a trace of them is an ordinary graph."""
    from torch._inductor import standalone_compile

    graph, on_cpu = traced(function, *example), example[0].is_cpu
    graph.graph.eliminate_dead_code()
    if on_cpu:
        add_cpu_hints(graph.graph)
    graph.recompile()
    options = {
        "size_asserts": False,
        "pattern_matcher": False,  # it would swap in fused attention
        "compile_threads": 1,  # more would take other jobs' cores
        "fallback_random": True,  # the same dropout masks as without compiling
        "cpp_wrapper": on_cpu,  # or each loop is a C++ file, which compiles half as fast
        # Optimised as hard as the loops, the code that calls them takes most of the compile time.
        "cpp_wrapper_build_separate": True,
    }
    # Unlike `torch._inductor.compile`, this finds an earlier job's code in the compiler's cache.
    with torch.no_grad():
        return standalone_compile(
            graph,
            list(example),
            dynamic_shapes="from_example_inputs",
            options={"config_patches": options},
        )


def replayed(function: Flat, example: list[Tensor]) -> Flat:
    """Records the function's GPU work once, so that later calls launch it all at once."""
    inputs = [tensor.clone() for tensor in example]
    warm_up = torch.cuda.Stream()
    warm_up.wait_stream(torch.cuda.current_stream())
    with torch.cuda.stream(warm_up):
        for _ in range(3):
            function(*inputs)
    torch.cuda.current_stream().wait_stream(warm_up)
    graph = torch.cuda.CUDAGraph()
    with torch.cuda.graph(graph):
        outputs = function(*inputs)

    def replay(*tensors: Tensor) -> Sequence[Tensor]:
        torch._foreach_copy_(inputs, tensors)
        graph.replay()
        # The next replay overwrites the recorded outputs.
        return [output.clone() for output in outputs]

    return replay
