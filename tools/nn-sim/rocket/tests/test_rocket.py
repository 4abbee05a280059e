"""The simulated RK3588, on tasks written out in raw registers: nn-sim rk3588 python3 THIS_FILE"""

import errno
import os
import re
import subprocess
import sys
import unittest

import numpy as np
from rocket_driver import Device, complaints, from_surfaces

SIZE, CHANNELS, KERNELS = 4, 16, 32
PIXELS = SIZE * SIZE
RANDOM = np.random.default_rng(1)
INPUT = RANDOM.integers(-128, 128, (SIZE, SIZE, CHANNELS), np.int8)
SECOND = RANDOM.integers(-128, 128, (SIZE, SIZE, CHANNELS), np.int8)
WEIGHTS = RANDOM.integers(-128, 128, (KERNELS, CHANNELS), np.int8)
BIASES = RANDOM.integers(-9000, 9000, KERNELS, np.int32)
SUMS = INPUT.astype(int) @ WEIGHTS.T.astype(int) + BIASES


def zeros(*ranges):
    return {address: 0 for first, last in ranges for address in range(first, last + 4, 4)}


# Both tasks end with a division by 256.
# fmt: off
DPU = zeros(
    (0x400C, 0x4014), (0x4020, 0x4024), (0x4030, 0x4088), (0x4090, 0x40AC), (0x40C0, 0x40C4),
    (0x4100, 0x412C), (0x500C, 0x5020), (0x5028, 0x502C), (0x5034, 0x5038), (0x5040, 0x504C),
    (0x5064, 0x506C),
) | {
    0x4004: 0xE, 0x5004: 0xE, 0x4024: PIXELS << 4, 0x4030: 3, 0x4034: 3, 0x405C: 0x30003,
    0x4060: 0x53, 0x4084: 0x4000, 0x4088: 22, 0x500C: 3, 0x5010: 3, 0x5068: 0x01010101,
}
CONVOLUTION = DPU | zeros(
    (0x100C, 0x1014), (0x1020, 0x1038), (0x1040, 0x1044), (0x104C, 0x1068), (0x1070, 0x1088),
    (0x1100, 0x1104), (0x1110, 0x1110), (0x1140, 0x1184), (0x3010, 0x301C), (0x3030, 0x3030),
) | {
    0x1010: 0x340, 0x1014: 9, 0x1020: 0x40004, 0x1024: 0xF0010, 0x1028: 4, 0x102C: PIXELS,
    0x1030: 512, 0x1034: 16, 0x1038: 0x1010020, 0x1040: 0xB1, 0x1044: 1, 0x104C: 0xB,
    0x1050: 0x10000, 0x1054: 0x10000, 0x1058: 0x10000, 0x105C: 0x10000, 0x1078: 0xF000F,
    0x107C: 16, 0x1084: 0x40004, 0x1088: 16, 0x3010: 1, 0x3014: 0x30003, 0x3018: 31,
    0x400C: 0x1E4, 0x403C: 0x1F001F, 0x4040: 0x20150, 0x4050: 0x124, 0x4058: 31, 0x4070: 0x383,
    0x4078: 1, 0x40C0: PIXELS << 5, 0x5014: 31, 0x501C: 2, 0x5034: 1, 0x5044: 0x7810,
}
# (first + 5) * 128 + (second - 7) * 64.
ADD = DPU | {
    0x400C: 0x1E5, 0x403C: 0xF000F, 0x4040: 0x20040, 0x4044: 5, 0x4048: 128 << 16, 0x4050: 2,
    0x4058: 15, 0x4070: 0x904202C0, 0x4074: 2**32 - 7, 0x4078: 0x84000, 0x40C0: PIXELS << 4,
    0x5014: 15, 0x5034: 0x40000004, 0x5040: PIXELS << 4, 0x5044: 0x7801,
}
# fmt: on


def to_output(sums):
    return np.clip(np.rint(sums / 256), -128, 127)


class RocketTest(unittest.TestCase):
    def setUp(self):
        self.device = self.enterContext(Device())
        self.addCleanup(os.environ.pop, "NN_SIM_FAULTS", None)
        buffer = self.device.buffer
        self.input, self.second = buffer(INPUT.tobytes()), buffer(SECOND.tobytes())
        self.weights, self.table = buffer(WEIGHTS.tobytes()), buffer(BIASES.tobytes() * 2)
        self.output = buffer(bytes(PIXELS * KERNELS))

    def task(self, registers, enable):
        words = [
            (0x100 << (address >> 12) | 1) << 48 | value << 16 | address
            for address, value in registers.items()
            if value is not None
        ]
        words += [0x41 << 48, 0x81 << 48 | enable << 16 | 8]
        return self.device.buffer(np.array(words, np.uint64).tobytes()).address, len(words)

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
