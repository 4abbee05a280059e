# SPDX-License-Identifier: Apache-2.0
"""Chains the specs' examples into models of several operations, which a runtime may split.

Each example takes an earlier one's result as input, and its own formula gives the expected values.
No path through a chain rounds twice. So errors cannot add up, and each tolerance is a spec's own.
"""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from math import prod

import numpy as np
from numpy.typing import ArrayLike

from .graph import Graph, Outcome, Role, Tensor
from .model import Choices, Model
from .types import FLOAT32, INT8, UINT8, Quant, Shape, Type
from .variations import Example, Variation

# Operations that only move or select values, and so add no rounding error.
MOVES = [
    "DEPTH_TO_SPACE",
    "MAX_POOL_2D",
    "MIRROR_PAD",
    "PAD",
    "RESHAPE",
    "REVERSE",
    "SLICE",
    "SPACE_TO_DEPTH",
    "STRIDED_SLICE",
    "TRANSPOSE",
]
# A chain has two convolutions, which every accelerator takes, and may have one of OTHERS.
CONVOLUTIONS = ["CONV_2D", "DEPTHWISE_CONV_2D"]
OTHERS = [
    "ADD",
    "AVERAGE_POOL_2D",
    "FULLY_CONNECTED",
    "GROUPED_CONV_2D",
    "MEAN",
    "MUL",
    "PRELU",
    "RESIZE_BILINEAR",
    "SUB",
    "TRANSPOSE_CONV_2D",
]
COUNTS = {UINT8: 1300, INT8: 400, FLOAT32: 100}  # How many chains to make of each type.


class Unchainable(Exception):
    """The example needs an input of its own, or another layout."""


class Link(Model):
    """One example in a chain. Its inputs are made by tiling, slicing and reshaping `source`."""

    def __init__(
        self, name: str, kind: Type, choices: Choices, rng: np.random.Generator, source: Tensor
    ) -> None:
        super().__init__(name, kind, choices, rng)
        self._source = source

    def input(
        self, data: Shape | ArrayLike, quant: Quant | None = None, kind: Type | None = None
    ) -> Tensor:
        if not isinstance(data, tuple) or not 0 < len(data) <= 4 or 0 in data or quant or kind:
            raise Unchainable
        x, count = self._source, prod(data)
        if x.shape != data and x.values.size != count:
            x = self._move("RESHAPE", x, [[-1]], x.values.ravel())
            if (times := -(-count // x.values.size)) > 1:
                x = self._move("TILE", x, [[times]], np.tile(x.values, times))
            x = self._move("SLICE", x, [[0], [count]], x.values[:count])
        return (
            x if x.shape == data else self._move("RESHAPE", x, [list(data)], x.values.reshape(data))
        )

    def layout(self, *images: Tensor, optional: bool = False) -> list[bool]:
        return [] if optional else [False]

    def _move(self, name: str, x: Tensor, lists: list[list[int]], values: ArrayLike) -> Tensor:
        y = self.exact(values, x.quant)
        self.operation([x, *lists], [y], name)
        return y


@dataclass(frozen=True)
class Form:
    """One variation of an example."""

    operation: str
    example: Example
    kind: Type
    path: list[int]


def new_input(kind: Type, rng: np.random.Generator) -> Tensor:
    return Model("", kind, Choices([]), rng).input((int(rng.integers(100, 300)),))


def chainable_forms(operation: str, examples: list[Example], like: Type) -> Iterator[Form]:
    rng = np.random.default_rng(0)
    for example in examples:
        for kind in example.types:
            if (
                kind.code != like.code
                or kind.relaxed
                or (like is UINT8 and not example.signed_twin)
            ):
                continue
            choices: Choices | None = Choices([])
            while choices:
                link = Link(operation, kind, choices, rng, new_input(like, rng))
                try:
                    example.describe(link)
                    if (
                        link.outcome == Outcome.SUCCESS
                        and link.graph.operations[-1].outputs[0].values.size
                    ):
                        yield Form(operation, example, kind, choices.path)
                except Unchainable:
                    pass
                choices = choices.following()


class Chain:
    """A random model: one data movement, feeding two or three branches that each round once."""

    def __init__(self, forms: dict[str, list[Form]], kind: Type, rng: np.random.Generator) -> None:
        self.graph = Graph([new_input(kind, rng)])
        self.names: list[str] = []
        self._forms = forms
        self._rng = rng

        stem = self._append(MOVES, self.graph.tensors[0], None)
        for group in [CONVOLUTIONS, OTHERS, CONVOLUTIONS]:
            if group is OTHERS and self._by_chance():
                continue
            tip = self._append(group, stem, kind.tolerance)
            while self._by_chance():
                moved = self._append(MOVES, tip, kind.tolerance)
                # Some results are both outputs and inputs of another partition.
                if self._by_chance():
                    tip.role = Role.OUTPUT
                tip = moved

    def _by_chance(self) -> bool:
        return self._rng.random() < 0.4

    def _append(
        self, operations: list[str], source: Tensor, tolerance: tuple[float, float] | None
    ) -> Tensor:
        forms = self._forms[self._rng.choice(operations)]
        form = forms[self._rng.integers(len(forms))]
        link = Link(form.operation, form.kind, Choices(form.path), self._rng, source)
        form.example.describe(link)
        self.graph.tensors += link.graph.tensors
        self.graph.operations += link.graph.operations
        self.names.append(form.operation)
        (result,) = link.graph.operations[-1].outputs
        result.tolerance = tolerance or (0.0, 0.0)
        return result


def chains(examples: Callable[[str], list[Example]]) -> Iterator[Variation]:
    for seed, (kind, count) in enumerate(COUNTS.items()):
        forms = {
            name: list(chainable_forms(name, examples(name), kind))
            for name in MOVES + CONVOLUTIONS + OTHERS
        }
        for number in range(count):
            chain = Chain(forms, kind, np.random.default_rng([seed, number]))
            name = f"{number}/{'+'.join(chain.names)}/{kind.label}"
            yield Variation(
                name, chain.graph, False, kind is UINT8, Outcome.SUCCESS, kind.label, False
            )
