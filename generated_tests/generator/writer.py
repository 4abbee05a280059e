# SPDX-License-Identifier: Apache-2.0
"""Turns variations into the JSON form of models.fbs, which flatc compiles."""

from typing import Any

from .graph import Graph, Role, Tensor
from .variations import Variation

Table = dict[str, Any]

WITH_DATA = {Role.INPUT, Role.OUTPUT, Role.CONSTANT, Role.MEMORY_CONSTANT}


class SpecWriter:
    """Collects one spec's models. Equal operands and equal buffers are stored once."""

    def __init__(self, operation: str, codes: dict[str, int]) -> None:
        self._operation = operation
        self._codes = codes
        self._buffers: dict[bytes, int] = {}
        self._operands: dict[tuple[tuple[str, Any], ...], int] = {}
        self._models: list[Table] = []

    def add(self, variation: Variation) -> None:
        graphs: list[Table] = []
        self._graph(variation.graph, graphs)
        self._models.append(
            {
                "variation": variation.name,
                "graphs": graphs,
                "relaxed": variation.relaxed,
                "has_signed_twin": variation.has_signed_twin,
                "outcome": variation.outcome,
                "data_type": variation.data_type,
                "fed": variation.fed,
            }
        )

    def table(self) -> Table:
        return {
            "operation": self._operation,
            "buffers": [{"bytes": list(data)} for data in self._buffers],
            "operands": [dict(fields) for fields in self._operands],
            "models": self._models,
        }

    def _graph(self, graph: Graph, graphs: list[Table]) -> int:
        operands = [self._operand(tensor, graphs) for tensor in graph.tensors]
        index = {tensor: i for i, tensor in enumerate(graph.tensors)}
        operations = [
            {
                "type": self._codes[name],
                "inputs": [index[tensor] for tensor in inputs],
                "outputs": [index[tensor] for tensor in outputs],
            }
            for name, inputs, outputs in graph.operations
        ]
        graphs.append({"operands": operands, "operations": operations})
        return len(graphs) - 1

    def _operand(self, tensor: Tensor, graphs: list[Table]) -> int:
        data = tensor.stored.tobytes() if tensor.role in WITH_DATA else b""
        fields = {
            "type": self._codes[tensor.code],
            "role": tensor.role,
            "dimensions": tensor.stored.shape,
            "scale": tensor.scale,
            "zero_point": tensor.zero_point,
            "channel_scales": tensor.channel_scales,
            "channel_dimension": tensor.channel_dimension,
            "buffer": self._buffers.setdefault(data, len(self._buffers)),
            "subgraph": self._graph(tensor.subgraph, graphs) if tensor.subgraph else 0,
            "check": tensor.check,
            "atol": tensor.tolerance[0],
            "rtol": tensor.tolerance[1],
            "probabilities": tensor.probabilities,
        }
        return self._operands.setdefault(tuple(fields.items()), len(self._operands))
