# SPDX-License-Identifier: Apache-2.0
"""Compares our command streams with those of Vela, Arm's compiler, under `nn-sim ethos-u65`.

Each random layer is compiled into the cache, and its commands are read from there. From those come
the addresses, sizes and blocks; the scales and weights come from the layer. Vela then writes its
own stream for the same operations, and every register that it sets must be as we have it.
"""

import functools
import runpy
import struct
import subprocess
import sys
import tempfile
from collections import Counter
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pytest
from ethosu import mlw_codec
from ethosu.vela import api, scaling
from ethosu.vela.ethos_u55_regs.ethos_u55_regs import cmd0, cmd1

sys.path.insert(0, str(Path(__file__).parents[2] / "tests"))
import families
import models
from interpreter import Host

CACHE_SCHEMA = Path(__file__).resolve().parents[4] / "runtime/plan/cache.fbs"
NPU = api.NpuAccelerator.Ethos_U65_256
DEVICES = "linnet-ethos-u65,linnet-cpu,nnapi-reference"
LAYERS = (
    [(families.convolution, i) for i in range(40)]
    + [(families.depthwise, i) for i in range(25)]
    + [(families.dilated, i) for i in range(25)]
    + [(families.large_layer, i) for i in range(10)]
    + [(families.fully_connected, i) for i in range(15)]
    + [(families.max_pool, i) for i in range(10)]
    + [(families.average_pool, i) for i in range(15)]
    + [(families.add, i) for i in range(20)]
    + [(families.broadcast, i) for i in range(30)]
    + [(families.requantize, i) for i in range(5)]
    + [(families.table, i) for i in range(5)]
)
INT16_FAMILIES = [
    families.convolution, families.depthwise, families.dilated, families.large_layer,
    families.fully_connected, families.max_pool, families.add, families.broadcast,
]  # fmt: skip
INT16_LAYERS = [(family, index) for family in INT16_FAMILIES for index in range(12)]
ELEMENTWISE = ["MUL", "ADD", "SUB", "MIN", "MAX"]


@functools.cache
def cache_entry_class() -> type:
    """The reader of a cache file, which flatc generates from the schema."""
    with tempfile.TemporaryDirectory() as folder:
        subprocess.run(["flatc", "--python", "-o", folder, CACHE_SCHEMA], check=True)
        return runpy.run_path(f"{folder}/linnet/cache_format/Entry.py")["Entry"]


def compile_to_streams(host, path, folder, inputs=(), outputs=()):
    """The constants and commands of each of the model's partitions on the NPU."""
    host.run(path, inputs, outputs, LINNET_DEVICES=DEVICES, LINNET_CACHE_DIR=str(folder / "cache"))
    for entry in (folder / "cache").iterdir():
        saved = cache_entry_class().GetRootAs(entry.read_bytes()).SavedAsNumpy()
        # Each section of a binary is its 64-bit length, then its bytes.
        sections, place = [], 0
        while place < len(saved):
            (length,) = struct.unpack_from("<Q", saved, place)
            sections.append(saved[place + 8 : place + 8 + length].tobytes())
            place += 8 + length
        if sections:
            yield sections[0], np.frombuffer(sections[1], "<u4").tolist()


def parse(words):
    """The transfers and operations, each with the registers and the waits before it."""
    commands, registers, waits = [], {}, {}
    words = iter(words)
    for word in words:
        code, parameter = word & 0x3FF, word >> 16
        name = (cmd1 if word & 0x4000 else cmd0)(code).name[
            8 if code > 0xFF or word & 0x4000 else 7 :
        ]
        if word & 0x4000:
            registers[name] = parameter << 32 | next(words)
        elif code > 0xFF:
            registers[name] = parameter
        elif name.endswith("WAIT"):
            waits[name] = parameter
        elif name != "STOP":
            commands.append(
                SimpleNamespace(name=name, mode=parameter, r=dict(registers), waits=waits)
            )
            waits = {}
    return commands


def signed(value):
    return value - 65536 * (value >= 32768)


def feature_map(r, name, shape, scale):
    made = api.NpuFeatureMap()
    precision = r[f"{name}_PRECISION"]
    made.data_type = api.NpuDataType.INT8 if precision & 1 else api.NpuDataType.UINT8
    if precision & (2 if name == "OFM" else 4):
        made.data_type = api.NpuDataType.INT16
    made.layout = api.NpuLayout.NHCWB16 if precision & 64 else api.NpuLayout.NHWC
    made.quantization = api.NpuQuantization(scale, signed(r[f"{name}_ZERO_POINT"]))
    made.shape = api.NpuShape3D(*shape)
    if all(shape):
        made.region = r[f"{name}_REGION"]
        bases = [r[f"{name}_BASE{tile}"] for tile in range(4)]
        made.tiles = api.NpuTileBox(r[f"{name}_HEIGHT0_M1"] + 1, shape[0], shape[1], bases)
        made.strides = api.NpuShape3D(*(r[f"{name}_STRIDE_{axis}"] for axis in "YXC"))
    return made


def size_of(r, name, depth):
    """We give the unused tiles on the right the whole height."""
    return [r[f"{name}_HEIGHT1_M1"] + 1, r[f"{name}_WIDTH0_M1"] + 1, depth]


def add_window(op, r):
    bits = r["KERNEL_STRIDE"]
    strides = [(bits & 1) + (bits >> 5 & 14) + 1, (bits >> 1 & 1) + (bits >> 8 & 14) + 1]
    dilations = [(bits >> 3 & 1) + 1, (bits >> 4 & 1) + 1]
    width = r["KERNEL_WIDTH_M1"] // dilations[0] + 1
    op.kernel = api.NpuKernel(
        width, r["KERNEL_HEIGHT_M1"] // dilations[1] + 1, *strides, *dilations
    )
    op.padding = api.NpuPadding(*(r[f"IFM_PAD_{s}"] for s in ("TOP", "LEFT", "BOTTOM", "RIGHT")))
    traversals = [api.NpuBlockTraversal.DEPTH_FIRST, api.NpuBlockTraversal.PART_KERNEL_FIRST]
    if r["IFM_UPSCALE"]:
        op.ifm_upscale = api.NpuResamplingMode.NEAREST
    op.block_traversal = traversals[bits >> 2 & 1]


def add_second_input(op, r, scale):
    bits = r["IFM2_BROADCAST"]
    op.reversed_operands = bool(bits & 64)
    shape = size_of(r, "IFM2", 1 if bits & 4 else op.ofm.shape.depth) if bits < 128 else [0, 0, 0]
    op.ifm2 = feature_map(r, "IFM2", shape, scale)
    if bits & 128:
        op.ifm2_scalar = (signed(r["IFM2_SCALAR"]) - op.ifm2.quantization.zero_point) * scale


def to_vela(command, layer):
    r = command.r
    if command.name == "DMA_START":
        return api.NpuDmaOperation(
            api.NpuAddressRange(r["DMA0_SRC_REGION"], r["DMA0_SRC"], r["DMA0_LEN"]),
            api.NpuAddressRange(r["DMA0_DST_REGION"], r["DMA0_DST"], r["DMA0_LEN"]),
        )
    scales = [tensor.scale for tensor in layer.inputs]
    output_scale = layer.outputs[0].scale
    if command.name == "ELEMENTWISE":
        op = api.NpuElementWiseOperation(api.NpuElementWiseOp[ELEMENTWISE[command.mode]])
        scales = scales[::-1] if r["IFM2_BROADCAST"] & 64 else scales
    elif command.name == "POOL":
        op = api.NpuPoolingOperation(api.NpuPoolingOp[["MAX", "AVERAGE"][command.mode]])
        op.fused_quantize = not layer.name.endswith("POOL_2D")
    else:
        op = api.NpuConv2DOperation() if command.name == "CONV" else api.NpuConvDepthWiseOperation()
        op.weights = [api.NpuAddressRange(r["WEIGHT_REGION"], r["WEIGHT_BASE"], r["WEIGHT_LENGTH"])]
        op.biases = [api.NpuAddressRange(r["SCALE_REGION"], r["SCALE_BASE"], r["SCALE_LENGTH"])]
    op.activation = api.NpuActivation(api.NpuActivationOp.NONE_OR_RELU)
    if r["ACTIVATION"]:
        op.activation.op_type = api.NpuActivationOp.TABLE_LOOKUP
        op.activation.lookup_table_index = r["ACTIVATION"] - 16
        output_scale = scales[0] if command.name == "POOL" else output_scale
    op.ifm = feature_map(r, "IFM", size_of(r, "IFM", r["IFM_DEPTH_M1"] + 1), scales[0])
    op.ofm = feature_map(r, "OFM", size_of(r, "OFM", r["OFM_DEPTH_M1"] + 1), output_scale)
    if command.name == "ELEMENTWISE":
        add_second_input(op, r, scales[1])
    else:
        add_window(op, r)
    op.block_config = api.NpuShape3D(
        *(r[f"OFM_BLK_{s}_M1"] + 1 for s in ("HEIGHT", "WIDTH", "DEPTH"))
    )
    return op


def add_activation(op, layer):
    """Only the layer's last operations clamp, and an average has its zero point in the values."""
    code = layer.options.get("activation", 0)
    if code and getattr(op, "sub_op_type", None) != api.NpuElementWiseOp.MAX:
        y = layer.outputs[0]
        zero = (y.zero_point - op.ofm.quantization.zero_point) * np.float64(y.scale)
        op.activation.min = zero
        op.activation.max = zero + 6 if code == 3 else None


def assert_same_streams(ours, operations, ignored=()):
    """Returns the sums of our BLOCKDEPs and of Vela's."""
    theirs = parse(api.npu_generate_register_command_stream(operations, NPU))
    overlaps = np.zeros(2, int)
    for our, their, op in zip(ours, theirs, operations, strict=True):
        # Unlike Vela, we do not count on two transfers keeping their order.
        if our.name == "DMA_START":
            our.waits.pop("DMA_WAIT", None)
        assert (our.name, our.mode, our.waits) == (their.name, their.mode, their.waits)
        overlap = [our.r.get("BLOCKDEP", 0), their.r.pop("BLOCKDEP", 0)]
        assert overlap[0] <= overlap[1]
        overlaps += overlap if our.name != "DMA_START" else 0
        # The driver wants scales even for a pool, which reads none.
        if our.name not in ("CONV", "DEPTHWISE"):
            their.r = {name: v for name, v in their.r.items() if not name.startswith("SCALE_")}
        expected = {name: value for name, value in their.r.items() if name not in ignored}
        assert {name: our.r.get(name) for name in expected} == expected
        if our.name != "DMA_START":
            assert op.block_config in api.npu_find_block_configs(op, NPU)
    return overlaps


def constants_of(commands, operations, constants):
    """For each operation with weights: itself, and the bytes of its scales and weights."""
    regions = {0: bytearray(constants), 2: bytearray(1 << 20)}
    for command, op in zip(commands, operations, strict=True):
        if command.name == "DMA_START" and (op.src.region, op.dest.region) == (0, 2):
            regions[2][op.dest.address : op.dest.address + op.dest.length] = read(regions, op.src)
        elif command.name in ("CONV", "DEPTHWISE"):
            yield op, read(regions, op.biases[0]), read(regions, op.weights[0])


def read(regions, where):
    return regions[where.region][where.address : where.address + where.length]


def assert_same_constants(layer, op, first, records, stream):
    x, weights, bias = layer.inputs
    channels = slice(first, first + op.ofm.shape.depth)
    volume = weights.value.astype("int16") - np.int16(weights.zero_point)
    is_depthwise = isinstance(op, api.NpuConvDepthWiseOperation)
    if layer.name == "DEPTHWISE_CONV_2D":
        volume = volume.transpose(3, 1, 2, 0)
    volume = volume[channels].reshape(op.ofm.shape.depth, op.kernel.height, op.kernel.width, -1)
    dilation = (op.kernel.dilation_x, op.kernel.dilation_y)
    bits = np.iinfo(x.dtype).bits
    theirs = api.npu_encode_weights(
        NPU, volume.copy(), dilation, bits, op.block_config.depth, is_depthwise, op.block_traversal
    )
    assert mlw_codec.decode(stream) == mlw_codec.decode(theirs)

    # As in Vela and TFLite, only signed convolutions multiply the two scales in float64.
    is_wide = x.dtype != "uint8" and layer.name != "FULLY_CONNECTED"
    scales = np.broadcast_to(weights.scale, bias.shape).astype("float64" if is_wide else "float32")
    factors = (scales * x.scale).astype("float64") / np.float64(layer.outputs[0].scale)
    quantise = scaling.reduced_quantise_scale if bias.dtype == "int64" else scaling.quantise_scale
    expected = b"".join(
        api.npu_encode_bias(np.int64(value), *quantise(factor))
        for value, factor in zip(bias.value[channels], factors[channels], strict=True)
    )
    assert records[: len(expected)] == expected


@pytest.fixture(scope="session")
def host(request):
    return Host(request.config.getoption("--library"))


def compile_model(host, model, folder):
    (path,) = models.write([model], folder)
    inputs = [model.bytes(tensor.shape, tensor.dtype) for tensor in model.inputs]
    ((constants, words),) = compile_to_streams(host, path, folder, inputs)
    # Drop the last transfer, which writes the completion marker.
    return constants, parse(words)[:-1]


@pytest.mark.parametrize(
    ("family", "index", "dtype"),
    [(*layer, None) for layer in LAYERS] + [(*layer, "int16") for layer in INT16_LAYERS],
)
def test_vela_agrees_on_a_random_layer(host, tmp_path, family, index, dtype):
    model = families.generate(family, index, dtype)
    (layer,) = model.ops
    constants, commands = compile_model(host, model, tmp_path)
    operations = [to_vela(command, layer) for command in commands]
    for op in operations:
        if not isinstance(op, api.NpuDmaOperation):
            add_activation(op, layer)
    assert_same_streams(commands, operations)
    channels = layer.inputs[2].shape[0] if len(layer.inputs) == 3 else 0
    done = 0
    # Each stripe goes through all the channels.
    for op, records, stream in constants_of(commands, operations, constants):
        assert_same_constants(layer, op, done % channels, records, stream)
        done += op.ofm.shape.depth
    assert channels == 0 or (done > 0 and done % channels == 0)


def without_scales(commands):
    """The operations of a network, whose layers' quantization is not at hand."""
    tensor = SimpleNamespace(scale=np.float32(1))
    layer = SimpleNamespace(name="", inputs=[tensor, tensor], outputs=[tensor])
    return [to_vela(command, layer) for command in commands]


SCALING = (
    "OFM_SCALE",
    "OPA_SCALE",
    "OPB_SCALE",
    "IFM_PRECISION",
    "ACTIVATION_MIN",
    "ACTIVATION_MAX",
)


@pytest.mark.parametrize(
    "family",
    [families.network, families.nested_tensors, families.cascade, families.int16_network],
)
def test_vela_agrees_on_the_waits_and_overlaps_between_layers(host, tmp_path_factory, family):
    overlaps, waits = 0, Counter()
    for index in range(16):
        model = families.generate(family, index)
        _, commands = compile_model(host, model, tmp_path_factory.mktemp("model"))
        waits.update(name for command in commands for name in command.waits)
        overlaps += assert_same_streams(commands, without_scales(commands), SCALING)
    print(f"{family.__name__}: our BLOCKDEPs add up to {overlaps[0]}, and Vela's to {overlaps[1]}")
    assert waits["DMA_WAIT"] > 0
    assert overlaps[0] >= 0.95 * overlaps[1]


@pytest.mark.parametrize("name", ["yolo_fastest_face_i8", "deeplabv3_dm05_513_u8"])
def test_vela_agrees_on_a_published_model(host, tmp_path, published, name):
    path = published / f"{name}.tflite"
    wrapped = 0
    for _, words in compile_to_streams(host, path, tmp_path):
        commands = parse(words)[:-1]
        assert_same_streams(commands, without_scales(commands), SCALING)
        wrapped += sum(c.r.get("IFM_HEIGHT0_M1") != c.r.get("IFM_HEIGHT1_M1") for c in commands)
    assert wrapped > 0


@pytest.mark.parametrize("name", ["mobilenet_v2_224_u8", "mobilenet_v2_224_i8"])
def test_our_weights_are_within_a_tenth_of_velas_size(host, tmp_path, published, name):
    path = published / f"{name}.tflite"
    ours = theirs = 0
    for constants, words in compile_to_streams(host, path, tmp_path):
        commands = parse(words)[:-1]
        found = constants_of(commands, without_scales(commands), constants)
        for stream in {bytes(stream) for _, _, stream in found}:
            ours += len(stream)
            theirs += len(mlw_codec.encode(mlw_codec.decode(bytearray(stream))))
    print(f"{name}: {ours} bytes, against Vela's {theirs}")
    assert theirs > 2_000_000
    assert ours <= 1.1 * theirs
