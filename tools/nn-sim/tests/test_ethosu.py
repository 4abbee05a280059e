# SPDX-License-Identifier: Apache-2.0
"""The simulated Ethos-U65, through its ioctls. Run it under `nn-sim ethos-u65`."""

import contextlib
import errno
import os
import re
import subprocess
import sys
import tempfile
import unittest
from unittest import mock

import numpy as np
from device import EthosU
from jobs import (
    BRICKS,
    CONSTANTS,
    CONVOLUTION,
    DEPTHWISE,
    DMA_WAIT,
    ELEMENTWISE,
    GLOBAL_SCALE,
    KERNEL_WAIT,
    OUTPUT,
    POOL,
    SHRAM,
    SIGNED,
    SRAM,
    STOP,
    TABLES,
    TENSORS,
    command,
    operation,
    page,
    pointwise,
    transfer,
    uncompressed,
)  # fmt: skip

RANDOM = np.random.default_rng(1)
INPUT = RANDOM.integers(-128, 128, (4, 4, 8))
TABLE = RANDOM.permutation(256) - 128
LOAD_TABLE = transfer((CONSTANTS, 0), (SHRAM, TABLES + 256), 256)
LOOK_UP = operation(activation=17)


@contextlib.contextmanager
def captured_complaints():
    """Yields a function that reads what the simulator has written to standard error."""
    with tempfile.TemporaryFile() as file:
        saved = os.dup(2)
        os.dup2(file.fileno(), 2)
        try:
            yield lambda: os.pread(file.fileno(), 4096, 0).decode()
        finally:
            os.dup2(saved, 2)
            os.close(saved)


def run(commands, values=INPUT, constants=None, shape=INPUT.shape, sram_size=0):
    contents = {TENSORS: page(values)} | ({CONSTANTS: constants} if constants else {})
    with EthosU() as npu:
        memory = npu.run(commands + STOP, contents, sram_size)[TENSORS]
    return np.frombuffer(memory, "int8", np.prod(shape), OUTPUT).reshape(shape)


def depthwise(weights):
    return pointwise(DEPTHWISE, uncompressed([*weights, *[0] * 24]), [0] * 8)


class Results(unittest.TestCase):
    def assert_equal(self, actual, expected):
        self.assertEqual(actual.tolist(), np.asarray(expected).tolist())

    def test_convolution(self):
        weights, biases = RANDOM.integers(-255, 256, (8, 8)), RANDOM.integers(-9999, 9999, 8)
        stream = uncompressed([*weights.ravel(), *[0] * 192])
        commands, constants = pointwise(CONVOLUTION, stream, biases, shift=10)
        expected = np.floor((INPUT @ weights.T + biases) / 1024 + 0.5).clip(-128, 127)
        self.assert_equal(run(commands, constants=constants), expected)

    def test_rounding(self):
        # A quarter of each, with a shift that makes the double rounding matter.
        values = [-6, -5, -2, -1, 1, 2, 5, 6]
        for mode, expected in enumerate(
            [[-2, -1, -1, 0, 1, 1, 2, 2], [-1, -1, 0, 0, 0, 0, 1, 1], [-1, -1, 0, 0, 0, 1, 1, 2]]
        ):
            precision = SIGNED | GLOBAL_SCALE | mode << 14
            commands = operation(ofm_precision=precision, ofm_scale=32 << 32 | 1 << 30)
            self.assert_equal(run(commands, values, shape=[8]), expected)

    def test_zero_points_and_limits(self):
        commands = operation(ifm_zero_point=-7, ofm_zero_point=20, lowest=-50, highest=90)
        self.assert_equal(run(commands), (INPUT + 27).clip(-50, 90))

    def test_padded_pools_ignore_the_padding(self):
        window = dict(kernel_width_m1=1, pad_right=1)
        right = INPUT[:, [1, 2, 3, 3]]
        self.assert_equal(run(operation(POOL, 0, **window)), np.maximum(INPUT, right))
        mean = (INPUT + right) / 2
        self.assert_equal(run(operation(POOL, 1, **window)), np.trunc(mean + np.sign(mean) / 2))

    def test_upscaling(self):
        self.assert_equal(run(operation(upscale=1)), INPUT[:2, :2].repeat(2, 0).repeat(2, 1))

    def test_four_tiles(self):
        tiles = dict(ifm_width0_m1=0, ifm_height0_m1=2, ifm_height1_m1=2)
        tiles |= dict(ifm_base=32 + 24, ifm_base1=32, ifm_base2=24, ifm_base3=0)
        self.assert_equal(run(operation(**tiles)), np.roll(INPUT, (-1, 1), (0, 1)))

    def test_bricks_lose_their_unused_channels(self):
        precision = SIGNED | GLOBAL_SCALE | BRICKS
        commands = operation(ofm_precision=precision, ofm_stride_y=64, ofm_stride_c=64)
        result = run(commands, shape=(4, 4, 16))
        self.assert_equal(result[..., :8], INPUT)
        self.assertTrue(result[..., 8:].all())

    def test_scalar_operand(self):
        scalar = dict(broadcast=0x80, scalar=-3, ifm2_precision=SIGNED, ifm2_zero_point=-1)
        self.assert_equal(run(operation(ELEMENTWISE, 0, **scalar)), (INPUT * -2).clip(-128, 127))

    def test_table(self):
        result = run(LOAD_TABLE + command(DMA_WAIT) + LOOK_UP, constants=page(TABLE))
        self.assert_equal(result, TABLE[INPUT + 128])

    def test_sram_outlives_no_job(self):
        store = transfer((TENSORS, 0), (SRAM, 0), 128)
        fetch = transfer((SRAM, 0), (TENSORS, OUTPUT), 128)
        self.assert_equal(run(store + fetch, sram_size=128), INPUT)
        self.assertEqual(len(np.unique(run(fetch, sram_size=128))), 1)

    def test_wrong_fault_strikes_the_operation_named(self):
        commands, constants = depthwise([1] * 8)
        for fault, right in [("wrong", False), ("wrong=depthwise", False), ("wrong=pool", True)]:
            with mock.patch.dict(os.environ, NN_SIM_FAULTS=fault):
                self.assertEqual((run(commands, constants=constants) == INPUT).all(), right, fault)


class Costs(unittest.TestCase):
    def stats_of(self, commands, **settings):
        job = f"import test_ethosu as t; t.run({commands!r}, constants=bytes(8192), sram_size=8192)"
        text = subprocess.run(
            [sys.executable, "-B", "-c", job],
            env=os.environ | {"NN_SIM_STATS": "1"} | settings,
            cwd=os.path.dirname(os.path.abspath(__file__)),
            capture_output=True,
            text=True,
        ).stderr
        return {name: int(value) for name, value in re.findall(r"(\w+)=(\d+)", text)}, text

    def test_traffic_and_waits(self):
        fill = transfer((CONSTANTS, 0), (SRAM, 4096), 3750)
        copy = operation(ofm_region=SRAM)
        together, _ = self.stats_of(fill + copy)
        traffic = {"dram_read": 3750 + 128, "dram_written": 0, "sram_written": 3750 + 128}
        expected = {"jobs": 1, "tasks": 1, "sram_read": 0} | traffic
        self.assertEqual({name: together[name] for name in expected}, expected)
        # The DRAM gives 3.75 bytes a cycle, after 500 cycles. Bursts of 8 bytes count as 128.
        self.assertEqual(together["cycles"], round(1000 + 128 * 16 / 3.75))
        in_sequence, _ = self.stats_of(fill + command(DMA_WAIT) + copy)
        self.assertGreater(in_sequence["cycles"], together["cycles"] + 500)

    def test_size_of_the_sram(self):
        _, text = self.stats_of(transfer((CONSTANTS, 0), (TENSORS, 0), 16), NN_SIM_SRAM="4K")
        self.assertIn("too much SRAM", text)


class Refusals(unittest.TestCase):
    @contextlib.contextmanager
    def refused(self, reason, number=errno.EINVAL):
        with self.subTest(reason), captured_complaints() as complaints:
            with self.assertRaises(OSError) as caught:
                yield
            self.assertIn(reason, complaints())
            self.assertEqual(caught.exception.errno, number)

    def check(self, *cases):
        with EthosU() as npu:
            for commands, reason in cases:
                if reason is None:
                    npu.create_stream(commands + STOP)
                    continue
                with self.refused(reason):
                    npu.create_stream(commands + STOP)

    def test_malformed_streams(self):
        self.check(
            (command(0x07), "unknown command 0x7"),
            (command(0x106), "unknown command 0x106"),
            (STOP, "commands follow the stop"),
            (command(0x4000), "do not end with a stop"),
            (operation(ofm_zero_point=None), "register 0x118 has not been set"),
            (operation(kernel_stride=0x20), "unknown bits 0x20"),
            (operation(kernel_stride=0x41), "stride 4 is out of range"),
            (operation(ifm_depth_m1=15), "differ in depth"),
            (operation(ifm_stride_y=-32), "reaches below region 1"),
            (operation(POOL, 0, ofm_precision=SIGNED), "the driver wants a region"),
        )

    def test_blocks_and_shram(self):
        large = dict(block_height_m1=15, block_width_m1=15, block_depth_m1=7)
        self.check(
            (operation(block_width_m1=2), "odd height or width"),
            (operation(block_height_m1=33), "exceeds 32x64x128"),
            (operation(block_depth_m1=11), "not a multiple of 8 deep"),
            (operation(shape=(2, 2, 32)), "splits the channels within a brick"),
            (operation(inputs_end=9), "8 SHRAM banks are needed for the IFM"),
            (operation(inputs_end=31), "inputs run into its accumulators"),
            (operation(accumulators_start=32), "16 SHRAM banks are needed for the accumulators"),
            (operation(**large), None),
            (operation(**large | dict(block_width_m1=17)), "32 SHRAM banks"),
            (transfer((CONSTANTS, 0), (SHRAM, 4096), 256), "outside the tables' banks"),
        )

    def test_waits(self):
        fill = transfer((CONSTANTS, 0), (TENSORS, 0), 128)
        other = transfer((CONSTANTS, 0), (TENSORS, 1024), 128)
        drain = transfer((TENSORS, OUTPUT), (TENSORS, 1024), 128)
        self.check(
            (fill + operation(), "no DMA_WAIT"),
            (other + fill + command(DMA_WAIT, 1) + operation(), "no DMA_WAIT"),
            (fill + other + command(DMA_WAIT, 1) + operation(), None),
            (fill + other + other + operation(), None),
            (operation() + fill, "no KERNEL_WAIT"),
            (operation() + drain, "no KERNEL_WAIT"),
            (operation() + command(KERNEL_WAIT) + drain, None),
            (LOAD_TABLE + LOOK_UP, "no DMA_WAIT"),
            (LOAD_TABLE + command(DMA_WAIT) + LOOK_UP + LOAD_TABLE, "no KERNEL_WAIT"),
            (LOOK_UP, "has not loaded its table"),
        )

    def test_block_dependency(self):
        def chain(shape, blockdep):
            second = operation(shape=shape, ifm_base=OUTPUT, ofm_base=1024, blockdep=blockdep)
            return operation(shape=shape) + second

        # With N blocks in each, the first is written N - 1 blocks before it is read.
        for blocks in (1, 2, 3):
            shape = (2, 2 * blocks, 8)
            self.check((chain(shape, blocks - 1), None), (chain(shape, blocks), "with BLOCKDEP"))

    def test_overlapping_tensors(self):
        self.check((operation(ofm_base=0), None), (operation(ofm_base=8), "overwrites input"))

    def test_stripes_of_a_rolling_buffer(self):
        # Rows have 32 bytes. The stripe reads two at 256, and then wraps to two at 0.
        wrapped = dict(ifm_base=256, ifm_height0_m1=1, ifm_base2=0)
        stripe = operation(**wrapped)
        next_rows = operation(shape=(2, 4, 8), ifm_base=1024, ofm_base=0)

        def refill(address):
            return transfer((CONSTANTS, 0), (TENSORS, address), 32)

        self.check(
            (operation(**wrapped, ofm_base=64), None),
            (operation(**wrapped, ofm_base=32), "overwrites input"),
            (stripe + refill(64), None),
            (stripe + refill(32), "no KERNEL_WAIT"),
            (refill(32) + stripe, "no DMA_WAIT"),
            (next_rows + operation(**wrapped, blockdep=2), None),
            (next_rows + operation(**wrapped, blockdep=3, block_height_m1=3), "with BLOCKDEP"),
            (operation(ofm_height0_m1=1, ofm_base2=OUTPUT + 64), None),
            (operation(ofm_height0_m1=1, ofm_base2=OUTPUT + 32), "writes some bytes twice"),
        )

    def test_submissions(self):
        with EthosU() as npu:
            first, second = npu.create_buffer(4096), npu.create_buffer(4096)
            copy = npu.create_stream(operation() + STOP)
            across = npu.create_stream(operation(ofm_region=SRAM) + STOP)
            beyond = npu.create_stream(operation(ofm_base=4000) + STOP)
            # The driver does not see how far an element-wise operation's first operand reaches.
            unseen = npu.create_stream(operation(ELEMENTWISE, 6, ifm_base=4000) + STOP)
            for stream, handles, sram_size, number, reason in [
                (99, {1: first}, 0, errno.ENOENT, "no command stream"),
                (first, {1: first}, 0, errno.EINVAL, "no command stream"),
                (copy, {}, 0, errno.ENOENT, "region 1 has no buffer"),
                (copy, {1: copy}, 0, errno.EINVAL, "region 1 is a command stream"),
                (copy, {1: first, 3: second}, 0, errno.EINVAL, "is not used"),
                (copy, {1: first}, 1 << 20, errno.EINVAL, "too much SRAM"),
                (across, {1: first}, 16, errno.EINVAL, "16 bytes of SRAM"),
                (across, {1: first, 2: second}, 4096, errno.EINVAL, "both a buffer and the SRAM"),
                (across, {1: first, 2: first}, 0, errno.EALREADY, "shares its buffer"),
                (beyond, {1: first}, 0, errno.EOVERFLOW, "the driver wants 4128"),
                (unseen, {1: first}, 0, errno.EOVERFLOW, "the NPU uses 4128"),
            ]:
                with self.refused(reason, number):
                    npu.submit(stream, handles, sram_size)

    def test_bad_weights_end_the_job(self):
        for stream, reason in [
            (uncompressed([1] * 8), "it takes 32 weights, and has 8"),
            (uncompressed([1] * 40), "more than the 32 weights"),
            (uncompressed([1] * 32), "padding of its weights is not zero"),
            (uncompressed([1] * 32)[:16], "end within a slice"),
        ]:
            commands, constants = pointwise(DEPTHWISE, stream, [0] * 8)
            with captured_complaints() as complaints:
                self.assertFalse(run(commands, constants=constants).any())
                self.assertIn(reason, complaints())

    def test_damaged_jobs_run_or_are_refused(self):
        commands, constants = depthwise(range(8))
        commands = LOAD_TABLE + command(DMA_WAIT) + commands + LOOK_UP
        refused = 0
        with captured_complaints():
            for _ in range(500):
                job = [bytearray(commands), bytearray(constants)]
                for part in job:
                    part[RANDOM.integers(len(part))] ^= 1 << RANDOM.integers(8)
                try:
                    run(bytes(job[0]), constants=job[1])
                except OSError:
                    refused += 1
        self.assertTrue(100 < refused < 490, refused)


if __name__ == "__main__":
    unittest.main()
