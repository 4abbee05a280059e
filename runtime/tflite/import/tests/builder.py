# SPDX-License-Identifier: Apache-2.0
"""Describes small models and writes them as .tflite, with LiteRT's schema rather than ours."""

import zlib
from dataclasses import dataclass, field, replace

import flatbuffers
import ml_dtypes  # noqa: F401  # It teaches NumPy the name "bfloat16".
import numpy as np
from ai_edge_litert import schema_py_generated as schema

TYPE_NAMES = {
    "f16": "float16", "f32": "float32", "f64": "float64", "c64": "complex64",
    "i8": "int8", "i16": "int16", "i32": "int32", "i64": "int64", "bool": "bool",
    "u8": "uint8", "u16": "uint16", "u32": "uint32", "u64": "uint64",
    "str": "string", "list": "variant",
    "i4": "int4", "u4": "uint4", "i2": "int2", "bf16": "bfloat16", "resource": "resource",
}  # fmt: skip
# Quantized kinds, by their storage.
QUANTIZED = {"qu8": "u8", "qi8": "i8", "qi16": "i16"}
PACKED_BITS = {"i4": 4, "u4": 4, "i2": 2}


class Random:
    """Restarted for each family of cases, so that adding one leaves the others as they were."""

    generator = np.random.default_rng(0)

    @classmethod
    def restart(cls, name):
        cls.generator = np.random.default_rng(zlib.crc32(name.encode()))


@dataclass(eq=False)
class Tensor:
    type: str
    value: np.ndarray | None = None
    scale: object = None  # A number, or one for each channel.
    zero_point: object = 0  # Likewise.
    axis: int = 0
    role: str = "computed"  # Or "input", "constant", "state".
    declared_shape: tuple | None = None
    sparsity: object = None
    blocks: tuple | None = None  # A block's size or shape, and the Tensor of scales.

    @property
    def shape(self):
        if self.declared_shape is not None:
            return self.declared_shape
        return () if self.value is None else self.value.shape


@dataclass(eq=False)
class Op:
    name: str  # A builtin in capitals, or a custom operator.
    inputs: list
    outputs: list
    options: object = None  # From options(), or bytes for a custom operator.
    intermediates: list = field(default_factory=list)
    version: int = 1


@dataclass(eq=False)
class Graph:
    ops: list
    inputs: list | None = None  # By default, the tensors whose role is "input".
    outputs: list | None = None  # By default, those of the last operator.

    def __post_init__(self):
        if self.inputs is None:
            read = [t for op in self.ops for t in op.inputs if t and t.role == "input"]
            self.inputs = list(dict.fromkeys(read))
        if self.outputs is None:
            self.outputs = self.ops[-1].outputs


def options(table, **fields):
    made = getattr(schema, f"{table}OptionsT")()
    for name, value in fields.items():
        assert hasattr(made, name), name
        setattr(made, name, value)
    return made


def out(kind, low=-4.0, high=4.0):
    """A computed tensor. A quantized one covers the range given."""
    if kind not in QUANTIZED:
        return Tensor(kind)
    if kind == "qi16":
        return Tensor("i16", scale=max(-low, high) / 32767)
    scale = (high - low) / 255
    return Tensor(QUANTIZED[kind], None, scale, round(-low / scale) - 128 * (kind == "qi8"))


def like(tensor):
    """A computed tensor of the same type and quantization."""
    return Tensor(tensor.type, None, tensor.scale, tensor.zero_point)


def given(kind, value):
    return Tensor(kind, np.asarray(value, TYPE_NAMES[kind]), role="input")


def texts(strings):
    return Tensor("str", np.array(strings, object), role="input")


def array_bytes(array):
    """Strings are their count, their offsets and the total size, and then their bytes."""
    if array.dtype != object:
        return array.tobytes()
    offsets = np.cumsum([4 * (array.size + 2), *map(len, array.flat)])
    return np.array([array.size, *offsets], "int32").tobytes() + b"".join(array.flat)


def real(tensor):
    return (tensor.value.astype("float64") - tensor.zero_point) * np.float32(tensor.scale)


def stored(values, tensor):
    """The nearest numbers that a quantized tensor can hold."""
    limits = np.iinfo(TYPE_NAMES[tensor.type])
    steps = np.round(values / np.float32(tensor.scale)) + tensor.zero_point
    return np.clip(steps, limits.min, limits.max).astype(limits.dtype)


def rand(kind, *shape, low=-4.0, high=4.0):
    """An input with values spread evenly over a range."""
    values = np.asarray(Random.generator.uniform(low, high, shape))
    tensor = out(kind, min(low, 0), max(high, 0))
    if kind in QUANTIZED:
        values = stored(values, tensor)
    elif kind == "bool":
        values = values > (low + high) / 2
    elif kind[0] == "u":
        values = np.abs(values)
    elif kind[0] == "c":
        values = values + 1j * Random.generator.uniform(low, high, shape)
    return replace(tensor, value=np.asarray(values).astype(TYPE_NAMES[tensor.type]), role="input")


def const(tensor):
    return replace(tensor, role="constant")


def ints(value, kind="i32"):
    return const(given(kind, value))


def state(tensor, *shape):
    return replace(tensor, role="state", declared_shape=shape)


def weights(kind, *shape, axis=None, size=0.5):
    """A constant. Signed integer kinds are symmetric, with a scale for each index of `axis`."""
    if kind not in ("i2", "i4", "i8", "i16"):
        return const(rand(kind, *shape, low=-size, high=size * 0.9))
    most = 2 ** (int(kind[1:]) - 1) - 1
    values = Random.generator.integers(-most, most + 1, shape)
    scale = size / most * Random.generator.uniform(0.5, 1, None if axis is None else shape[axis])
    values = values.astype("int16" if kind == "i16" else "int8")
    return Tensor(kind, values, scale, axis=axis or 0, role="constant")


def bias(data, kernel, count, kind=None):
    """The bias that suits a GEMM of this data and these weights."""
    if data.scale is None:
        return weights(data.type, count)
    scale = np.float32(data.scale) * np.float32(kernel.scale)
    kind = kind or ("i64" if data.type == "i16" else "i32")
    values = np.round(Random.generator.uniform(-0.5, 0.5, count) / scale).astype(TYPE_NAMES[kind])
    return Tensor(kind, values, scale, role="constant")


def stored_bytes(tensor):
    if tensor.type not in PACKED_BITS:
        return array_bytes(tensor.value)
    bits = np.unpackbits(tensor.value.reshape(-1, 1).view("uint8"), axis=1, bitorder="little")
    return np.packbits(bits[:, : PACKED_BITS[tensor.type]], bitorder="little").tobytes()


def write_tensor(tensor, indices, model):
    made = schema.TensorT()
    made.name = f"tensor{indices[tensor]}"
    made.shape = list(tensor.shape)
    made.type = getattr(schema.TensorType, TYPE_NAMES[tensor.type].upper())
    made.isVariable = tensor.role == "state"
    made.sparsity = tensor.sparsity
    if tensor.scale is not None:
        made.quantization = schema.QuantizationParametersT()
        made.quantization.scale = np.atleast_1d(tensor.scale).astype("float32")
        made.quantization.zeroPoint = np.broadcast_to(
            tensor.zero_point, np.size(tensor.scale)
        ).tolist()
        made.quantization.quantizedDimension = tensor.axis
    if tensor.blocks:
        made.quantization = schema.QuantizationParametersT()
        made.quantization.detailsType = schema.QuantizationDetails.BlockwiseQuantization
        made.quantization.details = details = schema.BlockwiseQuantizationT()
        block, scales = tensor.blocks
        details.scales, details.zeroPoints = indices[scales], -1
        # A block shape overrides the size.
        details.blockSize = np.max(block)
        details.blockShape = list(block) if isinstance(block, tuple) else None
    if tensor.role == "constant":
        made.buffer = len(model.buffers)
        model.buffers.append(schema.BufferT())
        model.buffers[-1].data = np.frombuffer(stored_bytes(tensor), "uint8")
    return made


def write_op(op, indices, model):
    code = schema.OperatorCodeT()
    code.version = op.version
    code.builtinCode = getattr(schema.BuiltinOperator, op.name, schema.BuiltinOperator.CUSTOM)
    code.deprecatedBuiltinCode = min(code.builtinCode, 127)
    made = schema.OperatorT()
    made.opcodeIndex = len(model.operatorCodes)
    model.operatorCodes.append(code)
    made.inputs, made.outputs, made.intermediates = (
        [indices[t] if t else -1 for t in side]
        for side in (op.inputs, op.outputs, op.intermediates)
    )
    table = type(op.options).__name__.removesuffix("T")
    if code.builtinCode == schema.BuiltinOperator.CUSTOM:
        code.customCode = op.name
        made.customOptions = np.frombuffer(op.options or b"", "uint8")
    elif hasattr(schema.BuiltinOptions2, table):
        made.builtinOptions2Type = getattr(schema.BuiltinOptions2, table)
        made.builtinOptions2 = op.options
    elif op.options:
        made.builtinOptionsType = getattr(schema.BuiltinOptions, table)
        made.builtinOptions = op.options
    return made


def describe(graphs):
    """The model in the object form of the schema."""
    model = schema.ModelT()
    model.version, model.operatorCodes, model.subgraphs = 3, [], []
    model.buffers = [schema.BufferT()]
    for graph in graphs:
        used = graph.inputs + graph.outputs
        for op in graph.ops:
            used += [t for t in op.inputs + op.outputs + op.intermediates if t]
        used += [t.blocks[1] for t in used if t.blocks]
        indices = {tensor: index for index, tensor in enumerate(dict.fromkeys(used))}
        made = schema.SubGraphT()
        made.tensors = [write_tensor(tensor, indices, model) for tensor in indices]
        made.operators = [write_op(op, indices, model) for op in graph.ops]
        made.inputs = [indices[tensor] for tensor in graph.inputs]
        made.outputs = [indices[tensor] for tensor in graph.outputs]
        model.subgraphs.append(made)
    return model


def serialize(model):
    builder = flatbuffers.Builder()
    builder.Finish(model.Pack(builder), b"TFL3")
    return bytes(builder.Output())
