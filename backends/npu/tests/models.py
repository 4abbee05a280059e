# SPDX-License-Identifier: Apache-2.0
"""Small quantized .tflite models with random shapes, weights and quantization."""

import json
import subprocess
from dataclasses import dataclass
from pathlib import Path

import numpy as np

SCHEMA = Path(__file__).resolve().parents[3] / "runtime/tflite/import/schema.fbs"
CODES = {
    "ADD": 0, "AVERAGE_POOL_2D": 1, "CONCATENATION": 2, "CONV_2D": 3, "DEPTHWISE_CONV_2D": 4,
    "FULLY_CONNECTED": 9, "LOGISTIC": 14, "MAX_POOL_2D": 17, "MUL": 18, "RELU6": 21, "RESHAPE": 22,
    "RESIZE_BILINEAR": 23, "TANH": 28, "PAD": 34, "MEAN": 40, "SUB": 41, "STRIDED_SLICE": 45,
    "SPLIT": 49, "MAXIMUM": 55, "MINIMUM": 57, "RESIZE_NEAREST_NEIGHBOR": 97, "LEAKY_RELU": 98,
    "QUANTIZE": 114, "HARD_SWISH": 117,
}  # fmt: skip
SAME, VALID = 0, 1
CHANNELS = [1, 3, 8, 15, 16, 24, 32, 33, 48, 64, 96, 130]


@dataclass(eq=False)
class Tensor:
    dtype: str
    shape: list
    scale: object = None  # A float32, or one for each index of `axis`.
    zero_point: int = 0
    value: np.ndarray | None = None
    axis: int = 0


@dataclass
class Op:
    name: str
    inputs: list
    outputs: list
    table: str | None
    options: dict


class Model:
    """Each method that adds an operator returns its output."""

    def __init__(self, random, dtype):
        self.random, self.dtype = random, dtype
        self.ops, self.inputs = [], []
        self.extra_outputs = []  # Model outputs that operators read too.

    def pick(self, *choices):
        return choices[self.random.integers(len(choices))]

    def between(self, low, high):
        return int(self.random.integers(low, high + 1))

    def bytes(self, shape, dtype=None):
        limits = np.iinfo(dtype or self.dtype)
        unsigned = self.random.integers(0, 2**limits.bits, shape, f"uint{limits.bits}")
        return unsigned.view(limits.dtype)

    def tensor(self, shape, scale=None, dtype=None):
        dtype = dtype or self.dtype
        scale = np.float32((scale or 0.05) * self.random.uniform(0.6, 1.6))
        if dtype == "int16":
            return Tensor(dtype, list(shape), scale, 0)
        return Tensor(dtype, list(shape), scale, np.iinfo(dtype).min + self.between(60, 195))

    def like(self, x, shape):
        return Tensor(x.dtype, list(shape), x.scale, x.zero_point)

    def input(self, shape, like=None):
        self.inputs.append(self.like(like, shape) if like else self.tensor(shape))
        return self.inputs[-1]

    def image(self, largest=24, channels=None):
        size = [self.between(1, largest), self.between(1, largest)]
        return self.input([1, *size, channels or self.pick(*CHANNELS)])

    def integers(self, values):
        return Tensor("int32", list(np.shape(values)), value=np.array(values, "int32"))

    def add(self, name, inputs, y, table=None, **options):
        self.ops.append(Op(name, inputs, y if isinstance(y, list) else [y], table, options))
        return y

    def window(self, x, kernels, strides, dilations=(1,)):
        """A random kernel that fits x: its size, the output's size, and the options."""
        padding = self.pick(SAME, VALID)
        kernel, size, options = [], [], {"padding": padding, "activation": self.pick(0, 0, 1, 3)}
        for axis, length in zip(("height", "width"), x.shape[1:3], strict=True):
            taps, stride, dilation = self.pick(*kernels), self.pick(*strides), self.pick(*dilations)
            if padding == VALID:
                taps = min(taps, (length - 1) // dilation + 1)
                length -= (taps - 1) * dilation
            kernel.append(taps)
            size.append(-(-length // stride))
            options[f"stride_{axis}"] = stride
            if dilation > 1:
                options[f"dilation_{axis}_factor"] = dilation
        return kernel, size, options

    def filter(self, name, x, shape, output_size, table, **options):
        axis = 3 if name == "DEPTHWISE_CONV_2D" else 0
        outputs = shape[axis]
        weights = self.tensor(shape, 0.01, "uint8" if self.dtype == "uint8" else "int8")
        if weights.dtype == "int8":
            weights.zero_point, weights.axis = 0, axis
            if name != "FULLY_CONNECTED" and self.pick(True, False):
                weights.scale = np.float32(weights.scale * self.random.uniform(0.3, 1, outputs))
        # Wide, narrow and sparse weights take different paths through a weight coder.
        spread = self.pick(1, 8, 40, 200)
        centred = self.random.normal(0, spread, shape).round()
        centred *= self.random.random(shape) < self.pick(1, 1, 0.4, 0.05)
        limits = (-127, 127) if weights.dtype == "int8" else (0, 255)
        weights.value = np.clip(centred + weights.zero_point, *limits).astype(weights.dtype)
        norm = max(np.linalg.norm(weights.value - float(weights.zero_point)) / outputs**0.5, 1)
        bias = self.integers(self.random.normal(0, 30 * norm, outputs))
        if self.dtype == "int16":
            bias.dtype = self.pick("int64", "int64", "int32")
            bias.value = bias.value.astype(bias.dtype) * 255
        bias.scale = x.scale * weights.scale
        y = self.tensor([*output_size, outputs], x.scale * np.max(weights.scale) * norm * 2)
        return self.add(name, [x, weights, bias], y, table, **options)

    def convolution(self, x, kernels=(1, 2, 3, 5, 7), strides=(1, 2), dilations=(1,)):
        kernel, size, options = self.window(x, kernels, strides, dilations)
        shape = [self.pick(*CHANNELS), *kernel, x.shape[3]]
        return self.filter("CONV_2D", x, shape, [x.shape[0], *size], "Conv", **options)

    def depthwise(self, x, kernels=(1, 2, 3, 5, 7), strides=(1, 2), dilations=(1,), multiplier=1):
        kernel, size, options = self.window(x, kernels, strides, dilations)
        shape = [1, *kernel, x.shape[3] * multiplier]
        options["depth_multiplier"] = multiplier
        size = [x.shape[0], *size]
        return self.filter("DEPTHWISE_CONV_2D", x, shape, size, "DepthwiseConv", **options)

    def same_size_convolution(self, x, outputs):
        taps = self.pick(1, 3)
        shape = [outputs, taps, taps, x.shape[3]]
        return self.filter(
            "CONV_2D", x, shape, x.shape[:3], "Conv", stride_height=1, stride_width=1
        )

    def binary(self, name, a, b):
        shape = np.broadcast_shapes(a.shape, b.shape)
        if name in ("MINIMUM", "MAXIMUM"):
            return self.add(name, [a, b], self.like(a, shape))
        if name == "MUL":
            y = self.tensor(shape, a.scale * b.scale * (20000 if a.dtype == "int16" else 80))
            return self.add(name, [a, b], y, "Mul", activation=self.pick(0, 1))
        y = self.tensor(shape, a.scale + b.scale)
        if a.scale == b.scale and self.pick(True, False):
            y.scale = a.scale * np.float32(2)
        return self.add(name, [a, b], y, name.title(), activation=self.pick(0, 1))

    def activation(self, x):
        name = self.pick("LOGISTIC", "TANH", "HARD_SWISH", "LEAKY_RELU", "RELU6")
        y = self.tensor(x.shape, x.scale)
        lowest = np.iinfo(self.dtype).min
        if name == "LOGISTIC":
            y.scale, y.zero_point = np.float32(1 / 256), lowest
        elif name == "TANH":
            y.scale, y.zero_point = np.float32(1 / 128), lowest + 128
        elif name == "LEAKY_RELU":
            return self.add(name, [x], y, "LeakyRelu", alpha=0.2)
        return self.add(name, [x], y)

    def silu(self, x):
        gate = Tensor(x.dtype, x.shape, np.float32(1 / 256), np.iinfo(x.dtype).min)
        y = self.tensor(x.shape, x.scale * 0.6)
        return self.add("MUL", [x, self.add("LOGISTIC", [x], gate)], y, "Mul")

    def constant(self, shape, like=None):
        made = self.like(like, shape) if like else self.tensor(shape)
        made.value = self.bytes(shape)
        return made

    def pool(self, name, x, taps):
        options = {"stride_height": 1, "stride_width": 1}
        y = self.like(x, x.shape)
        return self.add(name, [x], y, "Pool", filter_height=taps, filter_width=taps, **options)

    def concatenate(self, parts, axis):
        y = self.like(parts[0], parts[0].shape)
        y.shape[axis] = sum(part.shape[axis] for part in parts)
        return self.add("CONCATENATION", parts, y, "Concatenation", axis=axis)

    def slice(self, x, axis, start, stop):
        starts, stops = [0] * len(x.shape), list(x.shape)
        starts[axis], stops[axis] = start, stop
        bounds = [self.integers(values) for values in (starts, stops, [1] * len(starts))]
        y = self.like(x, np.subtract(stops, starts).tolist())
        return self.add("STRIDED_SLICE", [x, *bounds], y, "StridedSlice")

    def pad(self, x, amounts):
        shape = [size + sum(pair) for size, pair in zip(x.shape, amounts, strict=True)]
        return self.add("PAD", [x, self.integers(amounts)], self.like(x, shape))

    def double(self, x):
        size = [2 * x.shape[1], 2 * x.shape[2]]
        inputs, y = [x, self.integers(size)], self.like(x, [x.shape[0], *size, x.shape[3]])
        return self.add("RESIZE_NEAREST_NEIGHBOR", inputs, y, "ResizeNearestNeighbor")

    def requantize(self, x, like):
        return self.add("QUANTIZE", [x], self.like(like, x.shape))

    @property
    def outputs(self):
        read = {tensor for op in self.ops for tensor in op.inputs} - set(self.extra_outputs)
        return [tensor for op in self.ops for tensor in op.outputs if tensor not in read]

    def describe(self):
        return "; ".join(
            f"{op.name} {self.dtype} {[t.shape for t in op.inputs + op.outputs]} {op.options}"
            for op in self.ops
        )

    def to_json(self):
        tensors = list(dict.fromkeys(t for op in self.ops for t in op.inputs + op.outputs))
        buffers, entries = [{}], []
        for tensor in tensors:
            entry = {"shape": tensor.shape, "type": tensor.dtype.upper()}
            if tensor in self.inputs:
                entry["name"] = f"input{self.inputs.index(tensor)}"
            if tensor.scale is not None:
                scales = np.atleast_1d(tensor.scale).tolist()
                entry["quantization"] = {
                    "scales": scales,
                    "zero_points": [tensor.zero_point] * len(scales),
                    "dimension": tensor.axis,
                }
            if tensor.value is not None:
                entry["buffer"] = len(buffers)
                buffers.append({"data": list(tensor.value.tobytes())})
            entries.append(entry)

        def ports(owner):
            sides = {"inputs": owner.inputs, "outputs": owner.outputs}
            return {side: [tensors.index(t) for t in listed] for side, listed in sides.items()}

        operators = [
            {"code_index": index, **ports(op)}
            | ({"options_type": op.table, "options": op.options} if op.table else {})
            for index, op in enumerate(self.ops)
        ]
        codes = [{"narrow_code": CODES[op.name], "code": CODES[op.name]} for op in self.ops]
        graph = {"tensors": entries, "operators": operators, **ports(self)}
        model = {"version": 3, "operator_codes": codes, "subgraphs": [graph], "buffers": buffers}
        return json.dumps(model)


def write(models, folder):
    """Returns the path of each model's file."""
    paths = [Path(folder) / f"{index}.json" for index in range(len(models))]
    for model, path in zip(models, paths, strict=True):
        path.write_text(model.to_json())
    subprocess.run(["flatc", "--binary", "-o", folder, SCHEMA, *paths], check=True)
    return [path.with_suffix(".bin") for path in paths]
