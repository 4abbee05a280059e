# SPDX-License-Identifier: Apache-2.0
"""The simulated RK3588, on tasks written out in raw registers: nn-sim rk3588 python3 THIS_FILE"""

import errno
import os
import re
import subprocess
import sys
import unittest

import numpy as np
from raw_tasks import (
    ADD,
    BIASES,
    CHANNELS,
    CONVOLUTION,
    INPUT,
    KERNELS,
    OPERAND,
    PIXELS,
    SECOND,
    SIZE,
    SUMS,
    TABLE,
    WEIGHTS,
    commands,
    to_output,
)
from rocket_driver import Device, complaints, from_surfaces

# No entry is 0, and no two are equal.
RAMP = np.arange(-512, 513) * 50 + 7


class RocketTest(unittest.TestCase):
    def setUp(self):
        self.device = self.enterContext(Device())
        self.addCleanup(os.environ.pop, "NN_SIM_FAULTS", None)
        buffer = self.device.buffer
        self.input, self.second = buffer(INPUT.tobytes()), buffer(SECOND.tobytes())
        self.weights, self.table = buffer(WEIGHTS.tobytes()), buffer(BIASES.tobytes() * 2)
        self.output = buffer(bytes(PIXELS * KERNELS))

    def task(self, registers, enable, tables=()):
        words = commands(registers, enable, tables)
        return self.device.buffer(words.tobytes()).address, len(words)

    def lookup(self, entries, changes=None):
        addresses = {0x5018: self.input.address, 0x4020: self.output.address}
        return self.task(TABLE | addresses | (changes or {}), 0x18, [entries[:513], entries[512:]])

    def convolution(self, changes=None, enable=0x1D):
        places = {0x1070: self.input, 0x1110: self.weights, 0x4020: self.output, 0x5020: self.table}
        addresses = {register: buffer.address for register, buffer in places.items()}
        return self.task(CONVOLUTION | addresses | (changes or {}), enable)

    def add(self, changes=None):
        places = {0x5018: self.input, 0x5038: self.second, 0x4020: self.output}
        addresses = {register: buffer.address for register, buffer in places.items()}
        return self.task(ADD | addresses | (changes or {}), 0x18)

    def job(self, *tasks):
        return tasks, [self.input], [self.output]

    def result(self, channels=KERNELS):
        return from_surfaces(self.output.read(), SIZE, SIZE, channels).view(np.int8)

    def assert_gives(self, sums, *tasks):
        self.device.submit([self.job(*tasks)])
        np.testing.assert_array_equal(self.result(sums.shape[-1]), to_output(sums))

    def assert_refused(self, reason, *jobs):
        with complaints() as lines:
            self.device.submit(jobs)
            self.output.prepare()
            self.second.prepare()
        self.assertEqual(len(lines), 1, lines)
        self.assertIn(reason, lines[0])

    def test_convolution(self):
        self.assertEqual(self.input.address, 0)
        self.assert_gives(SUMS, self.convolution())

    def test_stats(self):
        test = [sys.executable, "-B", __file__, "RocketTest.test_convolution"]
        run = subprocess.run(test, env=os.environ | {"NN_SIM_STATS": "1"}, capture_output=True)
        stats = {k: int(v) for k, v in re.findall(r"(\w+)=(\d+)", run.stderr.decode())}
        commands = (self.convolution()[1] + 1) // 2 * 2
        operands = INPUT.nbytes + WEIGHTS.nbytes
        expected = {
            "ioctls": 6 * 4 + 2,  # Six buffers made, written and closed; a submission and a wait.
            "jobs": 1,
            "tasks": 1,
            "dram_read": operands + BIASES.nbytes + 8 * commands,
            "dram_written": SUMS.size,
            "sram_read": operands,
            "sram_written": operands,
            "cycles": commands + (operands + BIASES.nbytes + SUMS.size) // 8,
        }
        self.assertEqual({name: stats[name] for name in expected}, expected)

    def test_weight_offset_and_clamp(self):
        sums = SUMS + 3 * INPUT.sum(-1, keepdims=True)
        task = self.convolution({0x4054: 3, 0x4060: 0x92, 0x406C: 20000})
        self.assert_gives(np.clip(sums, 0, 20000), task)

    def test_offsets_and_factors_per_channel(self):
        offsets = np.arange(-16, 16, dtype=np.int16)
        factors = np.arange(1, 33, dtype=np.int16) * 512
        planes = [each.reshape(4, 8).view(np.uint8) for each in (BIASES, offsets, factors)]
        self.table.write(np.hstack(planes).tobytes())
        changes = {0x4010: 0xE0, 0x4040: 0x20140, 0x4048: 0xE01, 0x4050: 0x125, 0x501C: 0xE}
        sums = SUMS + offsets * INPUT.sum(-1, keepdims=True)
        self.assert_gives(np.rint(sums * factors / 2**14), self.convolution(changes))

    def test_add_and_maximum(self):
        first, second = (INPUT.astype(int) + 5) * 128, (SECOND.astype(int) - 7) * 64
        self.assert_gives(first + second, self.add())
        self.assert_gives(np.maximum(first, second), self.add({0x4070: 0x904002C0}))
        clamped = self.add({0x4070: 0x904204C0, 0x407C: 9000})
        self.assert_gives(np.clip(first + second, 0, 9000), clamped)

    def test_rows_with_gaps(self):
        changes = {0x4030: 1, 0x405C: 0x30001, 0x500C: 1, 0x5048: 2 << 19, 0x5010: 2 << 16 | 3}
        self.device.submit([self.job(self.add(changes))])
        sums = (INPUT.astype(int) + 5) * 128 + (SECOND.astype(int) - 7) * 64
        actual = from_surfaces(self.output.read(), SIZE, 2, CHANNELS).view(np.int8)
        np.testing.assert_array_equal(actual, to_output(sums[:, :2]))

    def test_second_operand_of_a_convolution(self):
        surfaces = self.device.buffer(SECOND.tobytes() + INPUT.tobytes()).address
        second = np.concatenate([SECOND, INPUT], -1).astype(int) - 7
        changes = OPERAND | {0x5018: surfaces, 0x5038: surfaces + SECOND.nbytes}
        self.assert_gives(SUMS + second * 64, self.convolution(changes))
        product = changes | {0x4070: 0x904002C4, 0x4078: 1, 0x4088: 29}
        self.assert_gives(SUMS * second / 128, self.convolution(product))
        one_pixel = {0x4070: 0x804002C4, 0x5034: 4, 0x5038: surfaces, 0x5040: 16, 0x5044: 0x7810}
        pixel = SECOND.flatten()[:KERNELS].astype(int) - 7
        task = self.convolution(product | one_pixel | {0x5018: 0, 0x504C: 0, 0x506C: 0})
        self.assert_gives(SUMS * pixel / 128, task)
        self.assert_refused("SURF_NOTCH", self.job(self.convolution(changes | {0x504C: 0})))
        self.assert_refused("EW_OP_TYPE", self.job(self.add({0x4070: 0x904002C4})))

    def test_tables_interpolate(self):
        self.assert_gives(INPUT.astype(int) * 50 + 7, self.lookup(RAMP))
        halfway = self.lookup(RAMP, {0x4064: 16 << 9})
        self.assert_gives(INPUT.astype(int) * 50 + 32, halfway)
        self.assert_refused("loads 512 entries", self.job(self.lookup(RAMP[:-1])))

    def test_tables_spike_as_on_a_board(self):
        x = np.arange(-128, 128).reshape(INPUT.shape)
        self.input.write(x.astype(np.int8).tobytes())
        for spiking, entries, changes in [
            (x <= -20, np.maximum(RAMP, RAMP[512 - 20]), {}),
            (x == 3, RAMP - RAMP[512 + 3], {}),
            (x == 0, RAMP, {0x4080: 2**32 - 1}),
            (x == 0, RAMP, {0x4080: 2**32 - 1, 0x4064: 256 << 14}),
            (x > 112, RAMP, {0x4064: 400 << 14}),
            (x > 127, RAMP, {0x4064: 400 << 14, 0x4128: 1 << 16, 0x412C: 4 << 5}),
        ]:
            self.device.submit([self.job(self.lookup(entries, changes))])
            np.testing.assert_array_equal(self.result(CHANNELS) == 127, spiking)

    def test_refuses_registers(self):
        for reason, changes in [
            ("0x100c has bits 0x10000 set", {0x100C: 0x10000}),
            ("0x4108 has bits 0x1 set", {0x4108: 1}),
            ("0x4100 is not set", {0x4100: None}),
            ("MRDMA_DISABLE", {0x5044: 0x7800}),
            ("SURF_ADD", {0x40C0: PIXELS << 4}),
            ("DATA_ENTRIES is 2 where a row takes 1", {0x1044: 2}),
            ("split into 2 and 11", {0x1040: 0xB2}),
            ("overflow its 1 CBUF banks", {0x1020: 0x40201, 0x1084: 0x40201}),
            ("one group of kernels", {0x1038: 0x9090020, 0x1034: 1296, 0x1030: 41472, 0x1040: 27}),
            ("kernels is odd", {0x1038: 0x1010021, 0x1030: 528}),
            ("not a multiple of 16", {0x1070: 4}),
            ("no buffer is at 0x70000000", {0x1070: 0x70000000}),
            ("pass the end of their buffer", {0x1070: 4000}),
        ]:
            with self.subTest(reason):
                self.assert_refused(reason, self.job(self.convolution(changes)))
        self.assert_refused("does not enable the DPU", self.job(self.convolution(enable=0x60)))
        self.assertFalse(self.result().any())

    def test_weights_stay_for_the_next_task_of_a_job(self):
        load, reuse = self.convolution(), self.convolution({0x1040: 0x20B1})
        self.assert_gives(SUMS, load, reuse)
        self.assert_refused("reuses weights", self.job(load), self.job(reuse))
        self.assert_refused("reuses weights", self.job(load, self.convolution({0x1040: 0x20A2})))
        other = self.convolution({0x1110: self.second.address})
        self.assert_refused("reuses weights", self.job(other, reuse))

    def test_invalid_jobs_are_dropped_while_the_call_succeeds(self):
        task = self.convolution()
        self.assert_refused("no tasks", self.job())
        self.assert_refused("no commands", self.job((task[0], 0)))
        self.assert_refused("twice", ([task], [self.output], [self.output]))
        self.assertFalse(self.result().any())

    def test_jobs_must_list_their_buffers(self):
        self.assert_refused("that it writes", ([self.convolution()], [], [self.second]))
        writer = [self.add({0x4020: self.second.address})], [], [self.second]
        self.assert_refused("that it reads from another job", writer, self.job(self.add()))

    def test_caches_are_not_coherent(self):
        self.input.map[:] = bytes(len(self.input.map))
        self.assert_gives(SUMS, self.convolution())
        self.device.submit([self.job(self.add())])
        stale = from_surfaces(np.frombuffer(self.output.map[:], np.int8), SIZE, SIZE, KERNELS)
        np.testing.assert_array_equal(stale, to_output(SUMS))
        self.output.prepare()

    def test_refused_and_hung_jobs_look_like_success(self):
        for fault in ["refuse", "hang"]:
            os.environ["NN_SIM_FAULTS"] = fault
            self.device.submit([self.job(self.convolution())])
            self.assertFalse(self.result().any())

    def test_wrong_results(self):
        os.environ["NN_SIM_FAULTS"] = "wrong=depthwise"
        self.assert_gives(SUMS, self.convolution())
        os.environ["NN_SIM_FAULTS"] = "wrong=convolution"
        self.device.submit([self.job(self.convolution())])
        self.assertGreater(np.abs(self.result() - to_output(SUMS)).max(), 8)

    def test_failed_allocation(self):
        os.environ["NN_SIM_FAULTS"] = "allocate"
        with self.assertRaises(OSError) as raised:
            self.device.buffer(b"x")
        self.assertEqual(raised.exception.errno, errno.ENOMEM)


if __name__ == "__main__":
    unittest.main()
