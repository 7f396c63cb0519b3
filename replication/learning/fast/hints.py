"""Edits to a traced graph that change no value, and keep Inductor's CPU loops vectorised."""

import torch
from torch.fx import Graph, Node

aten = torch.ops.aten


def add_cpu_hints(graph: Graph) -> None:
    for node in list(graph.nodes):
        if node.target is aten.ge.Scalar and _input(node).meta["val"].dtype == torch.int16:
            # Inductor has no vector code for int16, so any loop that took this in would be scalar.
            node.target = torch.ops.encore.at_least.default
        elif _is_worth_storing(node):
            # A strided view needs its base in memory, so Inductor cannot inline it.
            layout = list(node.meta["val"].shape), list(node.meta["val"].stride())
            with graph.inserting_after(node):
                view = graph.call_function(aten.as_strided.default, (node, *layout))
            view.meta["val"] = node.meta["val"]
            node.replace_all_uses_with(view, lambda user, view=view: user is not view)  # type: ignore[misc]


def _is_worth_storing(node: Node) -> bool:
    """A transposed copy, the causal mask, rounded attention weights and a rotation's sines and
    cosines cost more when each loop that reads them computes them again."""
    if node.target is aten.clone.default:
        return not _input(node).meta["val"].is_contiguous()
    if node.target is aten._to_copy.default:
        return _input(node).target is aten._softmax.default
    return node.target in (aten.triu.default, aten.sin.default, aten.cos.default)


def _input(node: Node) -> Node:
    return node.all_input_nodes[0]


_operators = torch.library.Library("encore", "FRAGMENT")
_operators.define("at_least(Tensor x, int least) -> Tensor")
_operators.impl("at_least", torch.ge, "CompositeExplicitAutograd")
