# SPDX-License-Identifier: Apache-2.0
"""Expands an example into models: by data type, by its own choices, and by feed (see FEEDS)."""

import zlib
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace

import numpy as np

from .graph import Graph, Operation, Outcome, Role, Tensor, encode_scalar
from .model import Choices, Model
from .types import BOOL, INT8, NUMBERS, UINT8, Type

Describe = Callable[[Model], None]


@dataclass(frozen=True)
class Example:
    describe: Describe
    types: tuple[Type, ...]
    signed_twin: bool


@dataclass(frozen=True)
class Variation:
    name: str
    graph: Graph
    relaxed: bool
    has_signed_twin: bool
    outcome: Outcome
    data_type: str
    fed: bool


def example(*types: Type, signed_twin: bool = True) -> Callable[[Describe], Example]:
    """Marks a function as an example, to be run in each of `types`.

    If uint8 and int8 are among them, the harness also reruns the uint8 models as int8. Turn
    `signed_twin` off where that changes the meaning.
    """
    return lambda describe: Example(describe, types, signed_twin and INT8 in types)


def substitute(graph: Graph, changes: dict[Tensor, Tensor]) -> Graph:
    def swap(tensors: list[Tensor]) -> list[Tensor]:
        return [changes.get(tensor, tensor) for tensor in tensors]

    operations = [Operation(name, swap(ins), swap(outs)) for name, ins, outs in graph.operations]
    return Graph(swap(graph.tensors), operations)


def recast(graph: Graph, roles: dict[Role, Role], scalars: bool) -> Graph | None:
    """Changes the roles of tensors, and of scalars too if asked.

    Gives None if no tensor would change or, with `scalars`, if no scalar would.
    """
    chosen = [t for t in graph.tensors if t.role in roles and (scalars or t.stored.ndim > 0)]
    if not any((t.stored.ndim == 0) == scalars for t in chosen):
        return None
    return substitute(graph, {t: replace(t, role=roles[t.role]) for t in chosen})


def inputs_as_internal(graph: Graph) -> Graph | None:
    """Passes each input through an operation that keeps its value, where NNAPI has one."""
    codes = {kind.code for kind in (*NUMBERS, BOOL)}
    inputs = [
        t for t in graph.tensors if t.role == Role.INPUT and t.code in codes and t.stored.ndim <= 4
    ]
    if not inputs:
        return None
    internal = {t: replace(t, role=Role.TEMPORARY) for t in inputs}
    result = substitute(graph, internal)
    for source, target in internal.items():
        zero = np.full(1, source.zero_point, source.stored.dtype)
        operands = [source, replace(source, role=Role.CONSTANT, stored=zero)]
        if source.code == BOOL.code:
            identity = Operation("LOGICAL_OR", operands, [target])
        else:
            identity = Operation("ADD", [*operands, encode_scalar(0, "INT32")], [target])
        result.tensors += identity.inputs
        result.operations.insert(0, identity)
    return result


AS_INPUTS = {Role.CONSTANT: Role.INPUT, Role.OMITTED_CONSTANT: Role.OMITTED_INPUT}

# Feeds: other ways for operands to reach the operation. Each gives None if it changes nothing.
FEEDS: dict[str, Callable[[Graph], Graph | None]] = {
    "weights_as_inputs": lambda graph: recast(graph, AS_INPUTS, scalars=False),
    "inputs_as_internal": inputs_as_internal,
    "parameters_as_inputs": lambda graph: recast(graph, AS_INPUTS, scalars=True),
    "weights_in_memory": lambda g: recast(g, {Role.CONSTANT: Role.MEMORY_CONSTANT}, scalars=False),
}


def feeds(graph: Graph, feed_index: int) -> Iterator[tuple[list[str], Graph]]:
    """The graph as written, and in one of its feeds: all of them would triple the running time."""
    yield [], graph
    possible = [(name, fed) for name, feed in FEEDS.items() if (fed := feed(graph))]
    if possible:
        name, fed = possible[feed_index % len(possible)]
        yield [name], fed


def variations(operation: str, source: Example) -> Iterator[Variation]:
    name = source.describe.__name__
    for first_feed_index, kind in enumerate(source.types):
        seed = zlib.crc32(f"{operation}/{name}/{kind.label}".encode())
        twin = source.signed_twin and kind.code == UINT8.code
        choices: Choices | None = Choices([])
        feed_index = first_feed_index
        while choices:
            model = Model(operation, kind, choices, np.random.default_rng(seed))
            source.describe(model)
            for feed, graph in feeds(model.graph, feed_index):
                label = "/".join([name, *choices.labels, kind.label, *feed])
                yield Variation(
                    label, graph, kind.relaxed, twin, model.outcome, kind.label, bool(feed)
                )
            choices, feed_index = choices.following(), feed_index + 1
