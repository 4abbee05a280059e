# SPDX-License-Identifier: Apache-2.0
"""Small Ethos-U65 jobs, written out register by register."""

import struct

import numpy as np

# fmt: off
REGISTERS = {
    "pad_top": 0x100, "pad_left": 0x101, "pad_right": 0x102, "pad_bottom": 0x103,
    "ifm_depth_m1": 0x104, "ifm_precision": 0x105, "upscale": 0x107, "ifm_zero_point": 0x109,
    "ifm_width0_m1": 0x10A, "ifm_height0_m1": 0x10B, "ifm_height1_m1": 0x10C, "inputs_end": 0x10D,
    "ifm_region": 0x10F, "width_m1": 0x111, "height_m1": 0x112, "depth_m1": 0x113,
    "ofm_precision": 0x114, "block_width_m1": 0x115, "block_height_m1": 0x116,
    "block_depth_m1": 0x117, "ofm_zero_point": 0x118, "ofm_width0_m1": 0x11A,
    "ofm_height0_m1": 0x11B, "ofm_region": 0x11F, "kernel_width_m1": 0x120,
    "kernel_height_m1": 0x121, "kernel_stride": 0x122, "accumulator": 0x124, "activation": 0x125,
    "lowest": 0x126, "highest": 0x127, "weight_region": 0x128, "scale_region": 0x129,
    "accumulators_start": 0x12D, "blockdep": 0x12F, "source_region": 0x130, "target_region": 0x131,
    "broadcast": 0x180, "scalar": 0x181, "ifm2_precision": 0x185, "ifm2_zero_point": 0x189,
    "ifm_base": 0x4000, "ifm_base1": 0x4001, "ifm_base2": 0x4002, "ifm_base3": 0x4003,
    "ifm_stride_x": 0x4004, "ifm_stride_y": 0x4005, "ofm_base": 0x4010, "ofm_stride_x": 0x4014,
    "ofm_stride_y": 0x4015, "ofm_stride_c": 0x4016, "weight_base": 0x4020, "weight_length": 0x4021,
    "scale_base": 0x4022, "scale_length": 0x4023, "ofm_scale": 0x4024, "source": 0x4030,
    "target": 0x4031, "length": 0x4032, "ofm_base2": 0x4012,
}
# fmt: on
CONVOLUTION, DEPTHWISE, POOL, ELEMENTWISE, DMA, DMA_WAIT, KERNEL_WAIT = 2, 3, 5, 6, 16, 17, 18
CONSTANTS, TENSORS, SRAM, SHRAM = 0, 1, 2, 0x101
TABLES = 46 * 1024
SIGNED, BRICKS, GLOBAL_SCALE = 1, 0x40, 0x100
OUTPUT = 2048


def command(code, parameter=0):
    return struct.pack("<HH", code, parameter & 0xFFFF)


STOP = command(0, 0xFFFF)


def registers(**values):
    """Leaves out those that are None."""
    commands = b""
    for name, value in values.items():
        code = REGISTERS[name]
        if value is not None and code & 0x4000:
            commands += command(code, value >> 32 & 0xFF) + struct.pack("<I", value & 0xFFFFFFFF)
        elif value is not None:
            commands += command(code, value)
    return commands


def transfer(source, target, length):
    """Each end is a region and an offset."""
    ends = registers(source_region=source[0], source=source[1], length=length)
    return ends + registers(target_region=target[0], target=target[1]) + command(DMA)


def operation(code=POOL, mode=1, shape=(4, 4, 8), **changes):
    """By default, copies an int8 tensor from offset 0 to OUTPUT, in blocks of 2x2x8."""
    height, width, depth = shape
    values = dict.fromkeys(["pad_top", "pad_left", "pad_right", "pad_bottom", "upscale"], 0)
    for side, base in [("ifm", 0), ("ofm", OUTPUT)]:
        layout = {"region": TENSORS, "base": base, "zero_point": 0, "stride_x": depth}
        layout |= {"stride_y": width * depth, "width0_m1": width - 1, "height0_m1": height - 1}
        values |= {f"{side}_{name}": value for name, value in layout.items()}
    values |= dict(height_m1=height - 1, width_m1=width - 1, depth_m1=depth - 1)
    values |= dict(ifm_depth_m1=depth - 1, ifm_precision=SIGNED, ofm_scale=1, accumulator=0)
    values |= dict(ofm_precision=SIGNED | GLOBAL_SCALE, activation=0, lowest=-128, highest=127)
    values |= dict(kernel_width_m1=0, kernel_height_m1=0, kernel_stride=0, blockdep=0)
    values |= dict(block_width_m1=1, block_height_m1=1, block_depth_m1=7)
    values |= dict(inputs_end=10, accumulators_start=30)
    return registers(**values | changes) + command(code, mode)


def uncompressed(weights):
    """One slice without a palette or zero runs, of 9 bits for each weight."""
    fields = [(6, 3), (len(weights) - 1, 15), (7, 3), (0, 1), (1, 1), (0, 5), (0, 5), (7, 3)]
    fields += [(2 * abs(int(weight)) + int(weight < 0), 9) for weight in weights]
    bits = "".join(f"{value:0{width}b}"[::-1] for value, width in fields)
    bits += "1" * (128 - len(bits) % 128)
    return int(bits[::-1], 2).to_bytes(len(bits) // 8, "little")


def pointwise(code, stream, biases, shift=0):
    """A 1x1 convolution or depthwise one of 8 channels: its commands, and its constants."""
    scales = b"".join(struct.pack("<q", bias)[:5] + struct.pack("<IB", 1, shift) for bias in biases)
    where = dict(scale_region=CONSTANTS, scale_base=0, scale_length=len(scales))
    where |= dict(weight_region=CONSTANTS, weight_base=len(scales), weight_length=len(stream))
    return operation(code, 0, ofm_precision=SIGNED, kernel_stride=4, **where), scales + stream


def page(values):
    return np.asarray(values).astype("int8").tobytes().ljust(4096, b"\0")
