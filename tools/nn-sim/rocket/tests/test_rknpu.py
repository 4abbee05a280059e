# SPDX-License-Identifier: Apache-2.0
"""The simulated `rknpu` driver: nn-sim --driver rknpu rk3588 python3 THIS_FILE"""

import errno
import os
import unittest

import numpy as np
from raw_tasks import BIASES, CONVOLUTION, INPUT, KERNELS, SIZE, SUMS, WEIGHTS, commands, to_output
from rknpu_driver import CACHED, Buffer, Device
from rocket_driver import complaints, from_surfaces

REUSE = {0x1040: 0x20B1}
IDLE = (0, 0)


class RknpuTest(unittest.TestCase):
    def setUp(self):
        self.device = self.enterContext(Device())
        self.addCleanup(os.environ.pop, "NN_SIM_FAULTS", None)
        operands = {0x1070: INPUT, 0x1110: WEIGHTS, 0x5020: BIASES}
        self.operands = {at: self.device.buffer(each.tobytes()) for at, each in operands.items()}
        self.outputs = [self.device.buffer(bytes(SUMS.size)) for _ in range(3)]

    def task(self, output, changes=None, link=None):
        buffers = self.operands | {0x4020: self.outputs[output]}
        addresses = {register: buffer.address for register, buffer in buffers.items()}
        words = commands(CONVOLUTION | addresses | (changes or {}), 0x1D, link=link)
        return self.device.buffer(words.tobytes()).address, len(words)

    def right_outputs(self):
        results = [from_surfaces(each.read(), SIZE, SIZE, KERNELS) for each in self.outputs]
        return [np.array_equal(each.view(np.int8), to_output(SUMS)) for each in results]

    def assert_fails(self, number, reason, *arguments, **options):
        with complaints() as lines, self.assertRaises(OSError) as raised:
            self.device.run(*arguments, **options)
        self.assertEqual(raised.exception.errno, number)
        self.assertRegex("".join(lines), reason)

    def test_is_a_render_node_alone(self):
        self.assertEqual(os.listdir("/dev/dri").count("renderD129"), 1)
        self.assertFalse(os.path.exists("/dev/accel"))
        self.assertRegex(os.readlink("/sys/class/drm/renderD129/device/driver"), "/RKNPU$")

    def test_follows_links_for_as_many_tasks_as_it_is_told(self):
        third = self.task(2)
        second = self.task(1, REUSE, link=third)
        self.device.run([self.task(0, link=second), (0, 4)])
        self.assertEqual(self.right_outputs(), [True, True, False])

    def test_stalls_without_a_link(self):
        self.assert_fails(errno.ETIMEDOUT, "does not link", [self.task(0), self.task(1)])

    def test_weights_do_not_stay_for_the_next_job(self):
        self.device.run([self.task(0)])
        self.assert_fails(errno.ETIMEDOUT, "reuses weights", [self.task(1, REUSE)])

    def test_each_set_of_cores_has_its_slots(self):
        tasks = [self.task(output) for output in range(3)]
        self.device.run(tasks, [IDLE, IDLE, (2, 1), IDLE, IDLE], core_mask=4)
        self.assertEqual(self.right_outputs(), [False, False, True])
        self.device.run(tasks, [(1, 1), (2, 1), IDLE, IDLE, IDLE], core_mask=3)
        self.assertEqual(self.right_outputs(), [False, True, True])
        self.device.run(tasks, [IDLE, IDLE, (0, 1), (1, 1), (2, 1)], core_mask=7)
        self.assertEqual(self.right_outputs(), [True, True, True])
        self.assert_fails(errno.EINVAL, "is empty", tasks, [(0, 1)] * 3 + [IDLE] * 2, core_mask=7)
        self.assert_fails(errno.EINVAL, "only pair", tasks, core_mask=6)

    def test_cores_must_keep_apart(self):
        ranges = [(0, 1), (1, 1), IDLE, IDLE, IDLE]
        for other in [self.task(0), self.task(1, {0x1070: self.outputs[0].address})]:
            self.assert_fails(errno.ETIMEDOUT, "one core writes", [self.task(0), other], ranges, 3)

    def test_refuses_what_would_go_wrong_in_the_kernel(self):
        self.assert_fails(errno.EINVAL, "another interrupt", [self.task(0)], interrupts=3)
        task = self.task(0)
        self.device.BUFFER = lambda node, size: Buffer(node, size, CACHED)
        self.assert_fails(errno.EINVAL, "that the kernel has mapped", [task])

    def test_caches_are_not_coherent(self):
        self.operands[0x1070].map[:] = bytes(INPUT.nbytes)
        self.device.run([self.task(0)])
        self.assertFalse(any(self.outputs[0].map[:]))
        self.assertEqual(self.right_outputs(), [True, False, False])

    def test_faults_are_reported(self):
        task = self.task(0)
        for fault, number in [("refuse", errno.EINVAL), ("hang", errno.ETIMEDOUT)]:
            os.environ["NN_SIM_FAULTS"] = fault
            self.assert_fails(number, "^$", [task])
        self.assertEqual(self.right_outputs(), [False] * 3)

    def test_only_later_tasks_of_a_chain_go_wrong(self):
        os.environ["NN_SIM_FAULTS"] = "wrong=chained"
        second = self.task(1)
        self.device.run([self.task(0, link=second), second])
        self.assertEqual(self.right_outputs(), [True, False, False])


if __name__ == "__main__":
    unittest.main()
