# SPDX-License-Identifier: Apache-2.0
"""What a test case is, and the list of them all."""

from dataclasses import dataclass

from builder import Graph, Op, Random

FLOAT = ["f32"]
BYTES = ["qu8", "qi8"]
QUANT = [*BYTES, "qi16"]
REAL = [*FLOAT, *QUANT]
INDEX = ["i32", "i64"]
SAME, VALID = 0, 1
NONE, RELU, RELU_N1_TO_1, RELU6, TANH = range(5)


@dataclass
class Case:
    graphs: list
    label: str
    runs: list | None = None  # Inputs for each invocation; by default, the input tensors' values.
    repeat: int = 1  # Above 1 for models with state.
    resize: bool = False
    expected: list | None = None  # From NumPy, where LiteRT has no reference kernel.
    lsbs: int = 0  # How far the reference device's quantized outputs may be from LiteRT's.
    tolerance: float = 1e-5  # For floats, as a share of the largest expected value.

    @property
    def operators(self):
        return {op.name for graph in self.graphs for op in graph.ops}

    @property
    def feeds(self):
        return self.runs or [[tensor.value for tensor in self.graphs[0].inputs]] * self.repeat


CASES = []


def family(generate):
    """Registers the cases that a function yields."""
    Random.restart(generate.__name__)
    CASES.extend(generate())
    return generate


def single(name, inputs, outputs, options=None, intermediates=(), version=1, **rest):
    """A case of one operator."""
    outputs = outputs if isinstance(outputs, list) else [outputs]
    op = Op(name, inputs, outputs, options, list(intermediates), version)
    kinds = dict.fromkeys("q" * (t.scale is not None) + t.type for t in inputs + outputs if t)
    return Case([Graph([op])], "-".join([name, *kinds]), **rest)
