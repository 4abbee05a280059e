# SPDX-License-Identifier: Apache-2.0
"""Compiles small models with Arm's Vela, and compares their results with LiteRT's reference.

This covers what the recordings lack, such as tables and tensors of 16 and 32 bits. Run it under
`nn-sim ethos-u65`.
"""

import itertools
import multiprocessing
import struct
import sys
from pathlib import Path

import numpy as np
import pytest
from device import EthosU
from ethosu.vela import vela

sys.path.append(str(Path(__file__).parents[3] / "runtime/tflite/import/tests"))
from builder import (
    Graph,
    Op,
    Random,
    Tensor,
    bias,
    const,
    describe,
    ints,
    like,
    options,
    out,
    rand,
    serialize,
    weights,
)
from engines import run_litert

SAME, VALID = 0, 1
SRAM_REGION, SRAM_BYTES = 2, 96 * 1024
# Vela 5 holds two compilers that share little.
COMPILERS = ["legacy-core", "regor"]
KINDS = ["qu8", "qi8", "qi16"]
FAMILIES = []


def family(function):
    """Registers a generator of names, each with a model's operators."""
    FAMILIES.append(function)


def window(table, padding, strides=(1, 1), **more):
    return options(table, padding=padding, strideH=strides[0], strideW=strides[1], **more)


def kernel_for(kind, *shape, axis=0):
    return (
        weights("qu8", *shape, size=0.1)
        if kind == "qu8"
        else weights("i8", *shape, axis=axis, size=0.1)
    )


def fixed(kind, scale, int8_zero_point):
    """An output whose quantization the operator prescribes."""
    if kind == "qi16":
        return Tensor("i16", scale=1 / 32768)
    return Tensor(kind[1:], scale=scale, zero_point=int8_zero_point + 128 * (kind == "qu8"))


@family
def convolutions():
    # Depth, kernel, strides, dilations and the share of zeros among the weights.
    geometries = [
        (3, (3, 3), (2, 2), (1, 1), 0),
        (40, (2, 3), (3, 1), (1, 1), 0.6),
        (64, (1, 1), (1, 1), (1, 1), 0.97),
        (19, (10, 9), (1, 2), (1, 1), 0),
        (32, (5, 6), (1, 1), (2, 2), 0.3),
    ]
    for kind, (depth, size, strides, dilations, zeros), depthwise in itertools.product(
        KINDS, geometries, [False, True]
    ):
        data = rand(kind, 1, 13, 14, depth, low=-1, high=2)
        count = depth if depthwise else 37
        shape = (1 if depthwise else count, *size, depth)
        kernel = kernel_for(kind, *shape, axis=3 * depthwise)
        kernel.value[Random.generator.random(shape) < zeros] = kernel.zero_point
        more = {"dilationHFactor": dilations[0], "dilationWFactor": dilations[1]}
        if depthwise:
            name, table = "DEPTHWISE_CONV_2D", window("DepthwiseConv2D", SAME, strides, **more)
            table.depthMultiplier = 1
        else:
            name, table = "CONV_2D", window("Conv2D", SAME, strides, **more)
        op = Op(name, [data, kernel, bias(data, kernel, count)], [out(kind, -2, 2)], table)
        yield f"{name}-{kind}-{depth}", [op]


@family
def few_distinct_weights():
    for levels in [2, 5, 16, 40]:
        data, kernel = rand("qi8", 1, 512), weights("i8", 80, 512, size=0.02)
        kernel.value[:] = Random.generator.choice(kernel.value[0, :levels], kernel.shape)
        inputs = [data, kernel, bias(data, kernel, 80)]
        yield str(levels), [Op("FULLY_CONNECTED", inputs, [out("qi8")], options("FullyConnected"))]


@family
def upscaling():
    for padding, size in [(SAME, 14), (VALID, 15)]:
        data, kernel = rand("qi8", 1, 7, 7, 20), kernel_for("qi8", 9, 3, 3, 20)
        inputs = [ints([1, size, size, 9]), kernel, data, bias(data, kernel, 9)]
        table = window("TransposeConv", padding, (2, 2))
        yield f"transposed-{size}", [Op("TRANSPOSE_CONV", inputs, [out("qi8")], table, version=3)]
    for kind in KINDS[:2]:
        data = rand(kind, 1, 5, 6, 20, low=-1)
        for name, table, size in [
            ("NEAREST_NEIGHBOR", options("ResizeNearestNeighbor"), [20, 24]),
            ("BILINEAR", options("ResizeBilinear"), [10, 12]),
            ("BILINEAR", options("ResizeBilinear", alignCorners=True), [9, 11]),
            ("BILINEAR", options("ResizeBilinear", halfPixelCenters=True), [10, 12]),
        ]:
            op = Op(f"RESIZE_{name}", [data, ints(size)], [like(data)], table)
            yield f"{name}-{kind}-{size[0]}-{table.halfPixelCenters}", [op]


@family
def pools():
    geometries = [(SAME, 3, 1), (SAME, 8, 2), (SAME, 2, 3), (VALID, 2, 2), (VALID, 11, 1)]
    for kind, name, (padding, size, stride) in itertools.product(
        KINDS, ["MAX", "AVERAGE"], geometries
    ):
        data = rand(kind, 1, 13, 12, 21, low=-3)
        table = window("Pool2D", padding, (stride, stride), filterHeight=size, filterWidth=size)
        op = Op(f"{name}_POOL_2D", [data], [like(data)], table)
        yield f"{name}-{kind}-{padding}-{size}", [op]


@family
def binary_operators():
    whole = (1, 9, 10, 40)
    shapes = [(whole, whole), (whole, (1, 1, 10, 1)), ((1, 9, 1, 40), whole), ((), whole)]
    for kind, name, (index, (left, right)) in itertools.product(
        KINDS, ["ADD", "SUB", "MUL", "MINIMUM", "MAXIMUM"], enumerate(shapes)
    ):
        a = rand(kind, *left, low=-1.3, high=3)
        if name in ("MINIMUM", "MAXIMUM"):
            b, result, table = rand(kind, *right, low=-1.3, high=3), like(a), None
        else:
            b, result = rand(kind, *right, high=1 + index), out(kind, -6.1, 7)
            table = options(name.title())
        op = Op(name, [a if left else const(a), b], [result], table)
        yield f"{name}-{kind}-{index}", [op]
    for kind in KINDS:
        a = rand(kind, *whole)
        yield f"same-scales-{kind}", [Op("ADD", [a, rand(kind, *whole)], [like(a)], options("Add"))]
    a, b = rand("qi8", *whole), rand("qi8", *whole, low=-1)
    yield "squared", [Op("SQUARED_DIFFERENCE", [a, const(b)], [out("qi8", 0, 40)])]


@family
def unary_operators():
    for kind in KINDS:
        data = rand(kind, 1, 16, 16, 19, low=-5)
        leaky = options("LeakyRelu", alpha=0.17)
        # With 16 bits, Vela uses the NPU's own tanh and sigmoid, which are not simulated.
        for name, kinds, result, table in [
            ("LOGISTIC", ["qu8", "qi8"], fixed(kind, 1 / 256, -128), None),
            ("TANH", ["qu8", "qi8"], fixed(kind, 1 / 128, 0), None),
            ("HARD_SWISH", ["qu8", "qi8"], out(kind, -1, 4), None),
            ("LEAKY_RELU", KINDS, like(data), leaky),
            ("ABS", ["qi8", "qi16"], out(kind, 0, 4.4), None),
            ("EXP", ["qi8", "qi16"], out(kind, 0, 60), None),
            ("QUANTIZE", KINDS, out("qi8", -9, 13.3), None),
        ]:
            if kind in kinds:
                yield f"{name}-{kind}", [Op(name, [data], [result], table)]


@family
def wide_arithmetic():
    for kind in KINDS:
        data = rand(kind, 1, 9, 7, 50, low=-3)
        softmax = Op("SOFTMAX", [data], [fixed(kind, 1 / 256, -128)], options("Softmax", beta=1.0))
        yield f"softmax-{kind}", [softmax]
        reducer = options("Reducer", keepDims=True)
        yield f"mean-{kind}", [Op("MEAN", [data, ints([1, 2])], [out(kind, -1, 1.5)], reducer)]


@family
def chains():
    """Nine tables need more than the eight slots."""
    data = tensor = rand("qi8", 1, 40, 40, 24)
    ops = []
    for index in range(9):
        kernel = kernel_for("qi8", 24, 3, 3, 24)
        inputs = [tensor, kernel, bias(tensor, kernel, 24)]
        ops.append(Op("CONV_2D", inputs, [out("qi8", -4 - index / 10.7)], window("Conv2D", SAME)))
        leaky = options("LeakyRelu", alpha=0.31 + index / 19)
        ops.append(Op("LEAKY_RELU", ops[-1].outputs, [tensor := out("qi8")], leaky))
    yield "tables", [*ops, Op("ADD", [tensor, data], [out("qi8")], options("Add"))]
    yield "transpose", [Op("TRANSPOSE", [data, ints([0, 2, 1, 3])], [like(data)])]
    yield "pad", [Op("PAD", [data, ints([[0, 0], [1, 2], [3, 0], [0, 0]])], [like(data)])]


@family
def cascades():
    """The tensors between the layers outgrow the SRAM, so Vela rolls them through buffers."""
    for kind in KINDS:
        data = tensor = rand(kind, 1, 70, 45, 8)
        ops = []
        for outputs, size, stride in [(48, 1, 1), (40, 3, 1), (16, 3, 2)]:
            kernel = kernel_for(kind, outputs, size, size, ops[-1].inputs[1].shape[0] if ops else 8)
            inputs = [tensor, kernel, bias(tensor, kernel, outputs)]
            table = window("Conv2D", SAME, (stride, stride))
            ops.append(Op("CONV_2D", inputs, [tensor := out(kind, -2.3, 2.1)], table))
        yield f"convolutions-{kind}", ops
        table = window("Pool2D", SAME, filterHeight=3, filterWidth=3)
        pool = Op("MAX_POOL_2D", [data], [like(data)], table)
        table = options("Concatenation", axis=3)
        join = Op("CONCATENATION", [data, *pool.outputs], [like(data)], table)
        table = window("Pool2D", VALID, (2, 2), filterHeight=2, filterWidth=2)
        yield f"joined-{kind}", [pool, join, Op("MAX_POOL_2D", join.outputs, [like(data)], table)]


def cases():
    for generate in FAMILIES:
        Random.restart(generate.__name__)
        for (name, ops), compiler in itertools.product(generate(), COMPILERS):
            label = f"{generate.__name__}-{name}-{compiler}"
            # The older compiler works out this table less precisely than LiteRT does.
            if label != "unary_operators-EXP-qi16-legacy-core":
                yield pytest.param(Graph(ops), compiler, id=label)


def declare_shapes(graph):
    """Vela infers no shapes, so LiteRT does."""
    results = [tensor for op in graph.ops for tensor in op.outputs]
    model = serialize(describe([Graph(graph.ops, graph.inputs, results)]))
    [values] = run_litert(model, [[tensor.value for tensor in graph.inputs]])
    for tensor, value in zip(results, values, strict=True):
        tensor.declared_shape = value.shape
    return values[-1]


def compile_with_vela(graph, compiler, folder):
    (folder / "model.tflite").write_bytes(serialize(describe([graph])))
    arguments = [folder / "model.tflite", f"--debug-force-{compiler}"]
    arguments += ["--output-format=raw", f"--output-dir={folder}"]
    arguments += ["--accelerator-config=ethos-u65-256", f"--arena-cache-size={SRAM_BYTES}"]
    # Here the older compiler's BLOCKDEP lets a block read rows that are still being written.
    if compiler == "legacy-core" and getattr(graph.ops[0].options, "halfPixelCenters", False):
        arguments.append("--max-block-dependency=0")
    # Vela keeps state from one model to the next.
    child = multiprocessing.get_context("fork").Process(
        target=vela.main, args=[[*map(str, arguments)]]
    )
    child.start()
    child.join()
    [path] = folder.glob("*.npz")
    return np.load(path)


def commands_of(payload):
    """Drops the header that Arm's own driver reads. Its entry 2 announces the commands."""
    words = np.frombuffer(payload.tobytes(), "<u4")
    start = next(i for i in range(4, len(words)) if words[i] & 0xFF == 2) + 1
    # Linux wants scales for a pool that has none, so give it an empty range of region 1.
    return struct.pack("<5I", 0x10129, 0x4022, 0, 0x4023, 0) + words[start:].tobytes()


def regions_of(commands):
    """The driver takes a buffer for just those regions that the commands name."""
    words, regions = iter(np.frombuffer(commands, "<u4").tolist()), set()
    for word in words:
        if word & 0x4000:
            next(words)
        elif word & 0xFFFF in (0x10F, 0x11F, 0x128, 0x129, 0x130, 0x131, 0x18F):
            regions.add(word >> 16)
    return regions


def wraps_an_input(commands):
    """Whether the IFM's lower tile, 0x4002, ever gets an address."""
    words = np.frombuffer(commands, "<u4")
    return ((words[:-1] == 0x4002) & (words[1:] != 0)).any()


@pytest.mark.parametrize(("graph", "compiler"), list(cases()))
def test_matches_litert(graph, compiler, tmp_path, request):
    expected = declare_shapes(graph)
    job = compile_with_vela(graph, compiler, tmp_path)
    commands = commands_of(job["cmd_data"])
    if "cascades-convolutions" in request.node.name:
        assert wraps_an_input(commands)
    # The driver overestimates an upscaled input.
    scratch = bytearray(4 * int(job["scratch_size"]))
    for tensor, offset in zip(graph.inputs, job["input_offset"], strict=True):
        scratch[offset : offset + tensor.value.nbytes] = tensor.value.tobytes()
    contents = {1: scratch}
    if 0 in regions_of(commands):
        contents[0] = job["weight_data"].tobytes()
    with EthosU() as npu:
        memory = npu.run(commands, contents, SRAM_BYTES)[1]
    actual = np.frombuffer(memory, expected.dtype, expected.size, job["output_offset"][0])
    np.testing.assert_array_equal(actual, expected.ravel())
