# SPDX-License-Identifier: Apache-2.0
"""--list_devices and --check_board, on mock boards and nn-sim: python3 THIS NN_BENCH NN_SIM"""

import grp
import json
import os
import shutil
import subprocess
import sys
import tempfile
import unittest
from pathlib import Path

BRIEFLY = ["--num_runs=1", "--min_secs=0", "--warmup_runs=0", "--warmup_min_secs=0"]
IMX93 = ["fsl,imx93-11x11-evk", "fsl,imx93"]
RK3588 = ["radxa,rock-5b", "rockchip,rk3588"]
RK3588S = ["xunlong,orangepi-5", "rockchip,rk3588s"]
ETHOS = ("npu@4a900000", ["fsl,imx93-npu", "arm,ethos-u65"])
NXP = ("ethosu", ["arm,ethosu"])
ROCKET = ("npu@fdab0000", ["rockchip,rk3588-rknn-core"])
RKNPU = ("npu@fdab0000", ["rockchip,rk3588-rknpu"])
ENVIRONMENT = {name: value for name, value in os.environ.items() if not name.startswith("LINNET_")}


def strings(values):
    return "".join(f"{value}\0" for value in values)


class MockBoard:
    """Each method adds one step on the way to a working NPU, and returns the board."""

    def __init__(self, root, soc, kernel="7.2.13", cma_kb=262144):
        self.root = Path(tempfile.mkdtemp(dir=root))
        self.root.chmod(0o755)
        self.write("sys/firmware/devicetree/base/compatible", strings(soc))
        self.write("sys/firmware/devicetree/base/model", 'A "mock" board\0')
        self.write("proc/sys/kernel/osrelease", f"{kernel}\n")
        cma = f"CmaTotal: {cma_kb} kB\nCmaFree:  {cma_kb // 4} kB\n" if cma_kb else ""
        self.write("proc/meminfo", f"MemTotal:        2000000 kB\n{cma}")

    def write(self, path, text=""):
        (self.root / path).parent.mkdir(parents=True, exist_ok=True)
        (self.root / path).write_text(text)
        return self

    def node(self, node):
        return self.write(
            f"sys/firmware/devicetree/base/soc/{node[0]}/compatible", strings(node[1])
        )

    def driver(self, name):
        return self.write(f"sys/bus/platform/drivers/{name}/bind")

    def device(self, node, driver=None):
        lines = [f"DRIVER={driver}"] if driver else []
        lines += [f"OF_COMPATIBLE_{index}={name}" for index, name in enumerate(node[1])]
        self.node(node).write("sys/bus/platform/devices/0.npu/uevent", "\n".join([*lines, ""]))
        return self.driver(driver) if driver else self

    def class_entry(self, path, driver):
        folder = self.root / "sys/class" / path / "device"
        folder.mkdir(parents=True)
        (folder / "driver").symlink_to(f"../../bus/platform/drivers/{driver}")
        return self


class Case(unittest.TestCase):
    def setUp(self):
        self.folder = Path(self.enterContext(tempfile.TemporaryDirectory()))

    def board(self, *arguments, **options):
        return MockBoard(self.folder, *arguments, **options)

    def bench(self, *arguments, simulate=(), launcher=()):
        launcher = [NN_SIM, *simulate] if simulate else launcher
        command = [*launcher, BENCH, *arguments]
        return subprocess.run(
            command, cwd=self.folder, env=ENVIRONMENT, capture_output=True, text=True
        )


class ListDevices(Case):
    def assert_says(self, board, *patterns, **options):
        # The simulator hides the machine's own NPU, and offers one that nobody takes.
        options = options or {"simulate": ["--fault=other-chip", "ethos-u65"]}
        result = self.bench("--list_devices", f"--sysroot={board.root}", **options)
        self.assertEqual(result.returncode, 0)
        lines = result.stdout.partition("The NPU cannot be used\n")[2].splitlines()
        self.assertEqual(len(lines), len(patterns), lines)
        for line, pattern in zip(lines, patterns, strict=True):
            self.assertRegex(line, pattern)

    def test_another_soc_gets_no_advice(self):
        self.assert_says(self.board(["raspberrypi,5-model-b", "brcm,bcm2712"], cma_kb=0))
        self.assert_says(self.board(["fsl,imx91"]))

    def test_the_kernel(self):
        old = self.board(IMX93, "6.12.48+deb13-arm64")
        self.assert_says(old, "device tree has no node.* 7.1", "6.12.48.* too old.* 6.19")
        self.assert_says(self.board(RK3588S, "6.9.1").device(ROCKET), "too old.* 6.18")
        self.assert_says(self.board(IMX93).device(ETHOS), "built with CONFIG_DRM_ACCEL_ARM_ETHOSU")
        self.assert_says(self.board(RK3588, "6.18.0").device(ROCKET), "CONFIG_DRM_ACCEL_ROCKET")
        self.assert_says(self.board(RK3588, "6.1.115").device(RKNPU), "CONFIG_ROCKCHIP_RKNPU\\.")
        modules = ("lib/modules/7.2.13/modules.dep", "kernel/drivers/accel/rocket/rocket.ko.xz:\n")
        self.assert_says(self.board(RK3588).device(ROCKET).write(*modules), "sudo modprobe rocket")
        self.assert_says(self.board(IMX93).device(ETHOS).driver("ethosu"), "did not bind to 0.npu")
        self.assert_says(self.board(RK3588).device(RKNPU, "RKNPU"), "/dev/rknpu is not supported")

    def test_nxps_kernel(self):
        board = self.board(IMX93, "6.6.52-lts-next").device(NXP, "ethosu")
        self.assert_says(board, "NXP's own kernel, whose driver is not supported")

    def test_the_device_tree(self):
        self.assert_says(self.board(IMX93, "7.0.4").driver("ethosu"), "has no node for the i.MX 93")
        self.assert_says(self.board(RK3588, "6.1.115").driver("RKNPU"), "has no node")
        disabled = self.board(RK3588).node(ROCKET).driver("rocket")
        self.assert_says(disabled, "disables the NPU. Enable npu@fdab0000")
        mixed = self.board(RK3588, "6.1.115").device(ROCKET).driver("RKNPU")
        self.assert_says(mixed, "has the driver rknpu, but .* for rocket")

    def test_a_container_without_the_node(self):
        board = self.board([]).device(RKNPU, "RKNPU").class_entry("drm/renderD128", "panthor")
        board.class_entry("drm/renderD129", "RKNPU").write("dev/dri/renderD128")
        self.assert_says(board, "needs --device /dev/dri/renderD129")

    def test_the_group(self):
        board = self.board(IMX93).device(ETHOS, "ethosu").class_entry("accel/accel0", "ethosu")
        node = board.write("dev/accel/accel0").root / "dev/accel/accel0"
        self.assert_says(board, "is ready, but Linnet did not take it")
        node.chmod(0)
        launcher = []
        if os.geteuid() == 0:
            os.chown(node, -1, next(each.gr_gid for each in grp.getgrall() if each.gr_gid))
            launcher = [shutil.which("setpriv"), "--bounding-set=-all", "--inh-caps=-all"]
        launcher += [NN_SIM, "--fault=other-chip", "ethos-u65"]
        group = grp.getgrgid(node.stat().st_gid).gr_name
        self.assert_says(board, f"not open /dev/accel/accel0: .*-aG {group} ", launcher=launcher)

    def test_contiguous_memory(self):
        board = self.board(IMX93, cma_kb=0).device(ETHOS)
        self.assert_says(board, "kernel lacks", "Contiguous memory .* none aside.* cma=")
        board = self.board(IMX93, cma_kb=16384).device(ETHOS, "ethosu")
        self.assert_says(board, simulate=["ethos-u65"])
        simulate = ["--fault=allocate", "ethos-u65"]
        self.assert_says(board, "cannot allocate.* 4 of 16 MiB are free", simulate=simulate)


class CheckBoard(Case):
    def check(self, *arguments, status, **options):
        result = self.bench("--check_board=board.json", *BRIEFLY, *arguments, **options)
        self.assertEqual(result.returncode, status, result.stdout + result.stderr)
        self.assertEqual([path.name for path in self.folder.glob("*.*")], ["board.json"])
        found = json.loads((self.folder / "board.json").read_text())
        self.assertEqual((found["passed"], found["unfinished"]), (status == 0, ""))
        return found, {each["name"]: each["fault"] for each in found["checks"]}

    def test_a_working_npu(self):
        for npu in ["ethos-u65", "rk3588"]:
            found, faults = self.check(status=0, simulate=["--strict", npu])
            self.assertIn("is simulated", found["caveat"])
            self.assertIn("per-channel int8 convolution layers", faults)
            self.assertEqual("int16 add layers" in faults, npu == "ethos-u65")
            self.assertEqual(len(found["models"]), 2)
            for model in found["models"]:
                trials = model["trials"]
                self.assertEqual([each["name"] for each in trials], [f"linnet-{npu}", "linnet-cpu"])
                for trial in trials:
                    self.assertGreater(trial["latency_us"]["p50"], 0)
                    self.assertGreater(trial["verification"]["layers"], 30)

    def test_a_faulty_npu(self):
        _, faults = self.check(status=1, simulate=["--fault=wrong=depthwise", "ethos-u65"])
        self.assertIn("wrongly", faults["int8 depthwise convolution layers"])
        self.assertEqual(faults["int8 convolution layers"], "")
        _, faults = self.check(status=1, simulate=["--fault=vanish", "ethos-u65"])
        self.assertIn("No such device", faults["uint8 convolution layers"])
        self.assertIn("there is no device", faults["MobileNetV2, int8, seeded weights"])

    def test_the_owners_model_is_checked_too(self):
        _, faults = self.check("missing.tflite", status=1, simulate=["ethos-u65"])
        self.assertEqual([name for name, fault in faults.items() if fault], ["missing.tflite"])

    def test_no_npu(self):
        board = self.board(IMX93, "6.6.52").device(NXP, "ethosu")
        simulate = ["--fault=deny", "ethos-u65"]
        found, faults = self.check(f"--sysroot={board.root}", status=1, simulate=simulate)
        self.assertIn("NXP's own kernel", faults["finding the NPU"])
        self.assertIn("cannot open /dev/accel/accel0", found["log"])
        node = {"name": "0.npu", "compatible": "arm,ethosu", "enabled": True, "driver": "ethosu"}
        hardware = {"model": 'A "mock" board', "compatible": IMX93, "kernel": "6.6.52"}
        hardware |= {"memory_bytes": 2048000000, "npu_nodes": [node]}
        hardware |= {"contiguous_bytes": 256 << 20, "free_contiguous_bytes": 64 << 20}
        self.assertEqual(found["hardware"], hardware)

    def test_bad_files(self):
        for path, words in [("no/folder", "cannot write"), ("a.tflite", "names the file to write")]:
            result = self.bench("--check_board", path)
            self.assertEqual((result.returncode, result.stderr.count("\n")), (1, 1))
            self.assertIn(words, result.stderr)


if __name__ == "__main__":
    BENCH, NN_SIM = map(os.path.abspath, sys.argv[1:3])
    unittest.main(argv=[sys.argv[0], *sys.argv[3:]])
