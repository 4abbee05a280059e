# SPDX-License-Identifier: Apache-2.0
"""What is the same for every NPU. Run it as `nn-sim ethos-u65 python3 THIS NN-SIM`."""

import errno
import mmap
import os
import select
import shutil
import signal
import stat
import subprocess
import sys
import tempfile
import time
import unittest
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from unittest import mock

from device import NODE, READ, EthosU, export_sync_file, ioctl, is_readable
from jobs import ELEMENTWISE, GLOBAL_SCALE, SIGNED, STOP, operation, transfer

COPY = transfer((0, 0), (1, 0), 16) + STOP
TEXT = b"sixteen bytes..."


def faults(text):
    return mock.patch.dict(os.environ, NN_SIM_FAULTS=text)


def copy(text=TEXT):
    with EthosU() as npu:
        return bytes(npu.run(COPY, {0: text, 1: bytes(16)})[1])


def launch(*arguments, program=None):
    environment = {"PATH": os.environ["PATH"], "PYTHONPATH": str(Path(__file__).parent)}
    return subprocess.run(
        [program or NN_SIM, *arguments], env=environment, capture_output=True, text=True
    )


class Launcher(unittest.TestCase):
    def test_passes_on_the_exit_status(self):
        self.assertEqual(launch("ethos-u65", "sh", "-c", "exit 42").returncode, 42)
        self.assertEqual(launch("ethos-u65", "sh", "-c", "kill $$").returncode, -signal.SIGTERM)

    def test_reaches_child_processes(self):
        result = launch("ethos-u65", "sh", "-c", "echo $LINNET_SIMULATED_NPU; ls /dev/accel; true")
        self.assertEqual(result.stdout.split(), ["ethos-u65", "accel0"])

    def test_leaves_the_command_its_options(self):
        result = launch("--fault=deny", "ethos-u65", "--fault", "hang@2", "echo", "--strict")
        self.assertEqual(result.stdout, "--strict\n")

    def test_only_a_process_that_used_the_npu_prints_stats(self):
        self.assertEqual(launch("--stats", "ethos-u65", "true").stderr, "")
        use = [sys.executable, "-B", "-c", "import device; device.Node().driver_name()"]
        self.assertEqual(launch("ethos-u65", *use).stderr, "")
        self.assertRegex(launch("--stats", "ethos-u65", *use).stderr, "^nn-sim: ioctls=1 jobs=0 ")

    def test_explains_mistakes_in_one_line(self):
        for arguments, status, reason in [
            ([], 125, "name an NPU"),
            (["ethos-u65"], 125, "name a command"),
            (["u55", "true"], 125, 'unknown NPU "u55"'),
            (["--fast", "ethos-u65", "true"], 125, "unknown option --fast"),
            (["--fault=melt", "ethos-u65", "true"], 125, '"melt" is none of deny'),
            (["--fault=hang@0", "ethos-u65", "true"], 125, "not a number from 1 up"),
            (["--fault=hang@3-2", "ethos-u65", "true"], 125, "ends before it starts"),
            (["--fault=hang=pool", "ethos-u65", "true"], 125, "takes an operation"),
            (["--fault=other-chip@2", "ethos-u65", "true"], 125, "takes no count"),
            (["--linux"], 125, "--linux needs a value"),
            (["--linux=7.x", "ethos-u65", "true"], 125, '"7.x" is not a version'),
            (["--linux=7.1.2.3", "ethos-u65", "true"], 125, "is not a version"),
            (["--linux=6.18.5", "ethos-u65", "true"], 125, "only since 6.19"),
            (["--driver=rknpu", "ethos-u65", "true"], 125, 'has no driver "rknpu"'),
            (["--sram=96k", "ethos-u65", "true"], 125, '"96k" is not a size'),
            (["--sram=17M", "ethos-u65", "true"], 125, "of up to 16M"),
            (["--sram=96K", "rk3588", "true"], 125, "--sram is for the Ethos-U65"),
            (["ethos-u65", "/no/such/program"], 127, "cannot run /no/such/program"),
        ]:
            result = launch(*arguments)
            self.assertEqual((result.returncode, result.stderr.count("\n")), (status, 1), arguments)
            self.assertIn(reason, result.stderr)

    def test_strict_aborts_on_a_refusal(self):
        script = "import device, resource as r; r.setrlimit(r.RLIMIT_CORE, (0, 0))\n"
        script += "device.EthosU().create_stream(b'junk')"
        result = launch("--strict", "ethos-u65", sys.executable, "-Bc", script)
        self.assertEqual(result.returncode, -signal.SIGABRT)
        self.assertIn("nn-sim: unknown command", result.stderr)

    def test_works_from_a_folder_with_a_space(self):
        with tempfile.TemporaryDirectory(suffix=" b") as folder:
            program = shutil.copy(NN_SIM, folder)
            self.assertIn("is missing", launch("ethos-u65", "true", program=program).stderr)
            shutil.copy(NN_SIM.with_name("libnn-sim.so"), folder)
            self.assertEqual(launch("ethos-u65", "test", "-c", NODE, program=program).returncode, 0)


class Releases(unittest.TestCase):
    """What is expected is from each release's source."""

    def output(self, release, npu, script):
        result = launch("--linux", release, npu, sys.executable, "-Bc", script)
        return result.stdout.strip() if result.returncode == 0 else result.stderr

    def takes(self, release, commands):
        script = f"import device; device.EthosU().create_stream({commands + STOP}); print('yes')"
        output = self.output(release, "ethos-u65", script)
        self.assertRegex(output, "^yes$|Errno 22")
        return output == "yes"

    def test_natural_rounding(self):
        commands = operation(ofm_precision=SIGNED | GLOBAL_SCALE | 2 << 14)
        for release, taken in {
            "7.1.3": True,
            "7.1.7": False,
            "7.2.6": False,
            "7.2.8": True,
        }.items():
            self.assertEqual(self.takes(release, commands), taken, release)

    def test_scalar_without_a_second_tensor(self):
        scalar = dict(broadcast=0x80, scalar=3, ifm2_precision=SIGNED, ifm2_zero_point=0)
        for release, taken in {"6.19.6": False, "6.19.8": True}.items():
            self.assertEqual(self.takes(release, operation(ELEMENTWISE, 0, **scalar)), taken)

    def test_size_of_the_npu_info(self):
        script = "import device; print(device.EthosU().driver_ioctl(0, 'IIQ', 0, 0, 0)[1])"
        for release, size in {"7.2.13": "12", "7.3": "16"}.items():
            self.assertEqual(self.output(release, "ethos-u65", script), size)

    def test_result_of_a_wait(self):
        script = """if True:
            import device, fcntl, struct, time
            node = device.Node()
            handle = node.driver_ioctl(0, "IIQQ", 4096, 0, 0, 0)[1]
            wait = struct.pack("IIq", handle, 0, time.monotonic_ns() + 600 * 10**9)
            print(fcntl.ioctl(node.descriptor, 0x40106442, bytearray(wait)) > 0)"""
        for release, positive in {"6.18": "True", "7.0.9": "True", "7.0.10": "False"}.items():
            self.assertEqual(self.output(release, "rk3588", script), positive, release)


class Device(unittest.TestCase):
    def setUp(self):
        self.npu = self.enterContext(EthosU())

    def assert_fails(self, number, function, *arguments):
        with self.assertRaises(OSError) as caught:
            function(*arguments)
        self.assertEqual(caught.exception.errno, number)

    def submit_copy(self):
        handles, views = self.npu.load({0: TEXT, 1: bytes(16)})
        self.npu.submit(self.npu.create_stream(COPY), handles)
        return handles, views

    def test_can_be_found(self):
        self.assertEqual(os.listdir("/dev/accel"), ["accel0"])
        self.assertTrue(stat.S_ISCHR(os.stat(NODE).st_mode))
        self.assert_fails(errno.ENOENT, os.open, "/dev/accel/accel1", os.O_RDWR)
        self.assertEqual(self.npu.driver_name(), "ethosu")
        self.assertEqual(Path(os.readlink("/sys/class/accel/accel0/device/driver")).name, "ethosu")

    def test_handles_belong_to_the_open_file(self):
        handle = self.npu.create_buffer(1)
        original, self.npu.descriptor = self.npu.descriptor, os.dup(self.npu.descriptor)
        os.close(original)
        with EthosU() as other:
            self.assert_fails(errno.ENOENT, other.map_buffer, handle, 1)
        self.npu.close_buffer(handle)
        self.assert_fails(errno.EINVAL, self.npu.close_buffer, handle)

    def test_closing_frees_the_buffers(self):
        counts = []
        for _ in range(3):
            copy()
            counts.append(len(os.listdir("/proc/self/fd")))
        self.assertEqual(counts[1], counts[2])

    def test_mappings_are_checked(self):
        self.assert_fails(errno.EINVAL, self.npu.map_buffer, self.npu.create_buffer(1), 4097)
        self.assert_fails(errno.EINVAL, self.npu.map_buffer, self.npu.create_buffer(1, flags=1), 1)

    def test_a_dma_buf_shares_and_outlives_its_buffer(self):
        handles, _ = self.npu.load({0: TEXT})
        dma_buf = self.npu.export_buffer(handles[0])
        self.assertEqual(self.npu.import_buffer(dma_buf), handles[0])
        self.npu.close_buffer(handles[0])
        self.assertEqual(mmap.mmap(dma_buf, 16)[:], TEXT)
        self.assertEqual(self.npu.map_buffer(self.npu.import_buffer(dma_buf), 16), TEXT)
        self.assert_fails(errno.EINVAL, self.npu.import_buffer, os.memfd_create("foreign"))

    def test_the_first_export_decides_whether_a_dma_buf_is_writable(self):
        handle = self.npu.create_buffer(16)
        for flags in (os.O_RDONLY, os.O_RDWR):
            self.assert_fails(errno.EACCES, mmap.mmap, self.npu.export_buffer(handle, flags), 16)

    def test_fences_signal_once_a_hung_job_is_stopped(self):
        handles, views = self.npu.load({0: TEXT, 1: bytes(16)})
        source, target = (self.npu.export_buffer(handles[region]) for region in (0, 1))
        idle, stream = export_sync_file(source), self.npu.create_stream(COPY)
        start = time.monotonic()
        with faults("hang"):
            self.npu.submit(stream, handles)
        fence = export_sync_file(target)
        merged = ioctl(idle, ">", 3, "32siiII", b"", fence, -1, 0, 0)[2]
        early = [is_readable(descriptor) for descriptor in (fence, merged, target, source, idle)]
        # Only a machine that stalled could find the job stopped already.
        if time.monotonic() - start < 0.5:
            self.assertEqual(early, [False, False, False, True, True])
        self.assertTrue(is_readable(target, timeout_ms=60_000))
        ioctl(target, "b", 0, "Q", READ, direction=1)
        self.assertGreaterEqual(time.monotonic() - start, 0.5)
        self.assertTrue(is_readable(fence) and is_readable(merged))
        self.assertEqual(ioctl(fence, ">", 4, "32siIIIQ", b"", 0, 0, 0, 0, 0)[1], 1)
        self.assertEqual(views[1], bytes(16))

    def test_select_waits_for_a_dma_buf_and_epoll_refuses_it(self):
        start = time.monotonic()
        with faults("hang"):
            handles, _ = self.submit_copy()
        target = self.npu.export_buffer(handles[1])
        self.assertEqual(select.select([], [target], [], 60), ([], [target], []))
        self.assertGreaterEqual(time.monotonic() - start, 0.5)
        self.assertEqual(select.select([target], [], [], 0), ([target], [], []))
        with select.epoll() as poller:
            self.assert_fails(errno.EPERM, poller.register, target)

    def test_a_wait_for_a_hung_job_times_out(self):
        with faults("hang"):
            for _ in range(4):
                handles, _ = self.submit_copy()
        self.assert_fails(errno.ETIME, self.npu.wait, handles[1], time.monotonic_ns() + 10**7)
        self.npu.wait(handles[1])

    def test_threads(self):
        texts = [bytes([i]) * 16 for i in range(64)]
        with ThreadPoolExecutor(8) as pool:
            self.assertEqual(list(pool.map(copy, texts)), texts)

    def test_fork_with_a_job_in_flight(self):
        handles, views = self.submit_copy()
        if (child := os.fork()) == 0:
            try:
                self.npu.wait(handles[1])
                os._exit(views[1] != TEXT or copy() != TEXT)
            finally:
                os._exit(2)
        self.assertEqual(os.waitpid(child, 0)[1], 0)
        self.assertEqual(copy(), TEXT)

    def test_denied_opening(self):
        with faults("deny"):
            self.assert_fails(errno.EACCES, EthosU)

    def test_failed_allocations(self):
        with faults("allocate@2-3"):
            self.npu.create_buffer(1)
            self.assert_fails(errno.ENOMEM, self.npu.create_buffer, 1)
            self.assert_fails(errno.ENOMEM, self.npu.create_stream, COPY)
            self.npu.create_buffer(1)

    def test_refused_job(self):
        with faults("refuse@2"):
            self.assertEqual(copy(), TEXT)
            self.assert_fails(errno.EINVAL, copy)
            self.assertEqual(copy(), TEXT)

    def test_rejected_stream(self):
        with faults("reject=pool"):
            self.npu.create_stream(COPY)
            self.assert_fails(errno.EINVAL, self.npu.create_stream, operation() + STOP)

    def test_vanished_device(self):
        with faults("vanish@2"):
            self.assertEqual(copy(), TEXT)
            self.assert_fails(errno.ENODEV, self.submit_copy)
            self.assert_fails(errno.ENODEV, self.npu.create_buffer, 1)
            self.assert_fails(errno.ENOENT, EthosU)
            self.assertFalse(os.path.exists("/dev/accel"))
        self.assertEqual(copy(), TEXT)


if __name__ == "__main__":
    NN_SIM = Path(sys.argv.pop(1)).resolve()
    unittest.main()
