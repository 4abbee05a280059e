# SPDX-License-Identifier: Apache-2.0
"""Runs linnet-run as users do. Arguments: it, the test models, and a C program with its own."""

import os
import shutil
import signal
import subprocess
import sys
import tempfile
import unittest
from pathlib import Path

LAUNCHER, MODELS, C_PROGRAM, DELEGATE = map(os.path.abspath, sys.argv[1:])
PACKAGES = Path(LAUNCHER).parents[2] / "python"
RUN_SIXFOLD = f"""
import numpy
it = Interpreter({MODELS + "/sixfold.bin"!r})
it.allocate_tensors()
it.set_tensor(1, numpy.ones((1, 4), "f4"))
it.invoke()
print(it.get_tensor(3).sum())
"""
ASK_VERSION = """
library = ctypes.CDLL("./lib/libtensorflowlite_c-linux.so.2")
library.TfLiteVersion.restype = ctypes.c_char_p
print(b"linnet" in library.TfLiteVersion())
"""
# What is not Linnet must not be run.
THEIRS = "def Interpreter(path): raise SystemExit('theirs')\n"


class Launcher(unittest.TestCase):
    def setUp(self):
        self.folder = Path(self.enterContext(tempfile.TemporaryDirectory()))

    def write(self, name, text):
        (self.folder / name).parent.mkdir(parents=True, exist_ok=True)
        (self.folder / name).write_text(text)

    def launch(self, *command, launcher=(LAUNCHER,), **variables):
        environment = os.environ | {"PYTHONDONTWRITEBYTECODE": "1"} | variables
        result = subprocess.run(
            [*launcher, *command], cwd=self.folder, env=environment, capture_output=True, text=True
        )
        return result.returncode, result.stdout, result.stderr

    def python(self, code, **options):
        return self.launch(sys.executable, "-c", code, **options)

    def test_imports_give_linnet_whatever_is_installed(self):
        for is_installed in False, True:
            for package in "tflite_runtime", "ai_edge_litert":
                if is_installed:
                    self.write(f"{package}/interpreter.py", THEIRS)
                code = f"from {package}.interpreter import Interpreter" + RUN_SIXFOLD
                self.assertEqual(self.python(code), (0, "24.0\n", ""))

    def test_tensorflow_gets_our_interpreter(self):
        self.write("tensorflow/__init__.py", "from tensorflow import compat, lite\n")
        self.write("tensorflow/compat.py", "")
        self.write("tensorflow/lite.py", THEIRS)
        code = "import tensorflow as tf; Interpreter = tf.lite.Interpreter" + RUN_SIXFOLD
        self.assertEqual(self.python(code), (0, "24.0\n", ""))

    def test_litert_counts_as_installed(self):
        code = "import importlib.metadata as m; print(m.version('ai-edge-litert'))\n"
        code += "from ai_edge_litert.hardware_accelerator import HardwareAccelerator"
        self.assertEqual(self.python(code)[:2], (0, "2.4.1\n"))

    def test_a_child_gets_our_library_at_any_path(self):
        self.write("lib/libtensorflowlite_c-linux.so.2", "not a library")
        command = "sh", "-c", '"$0" -c "$1"; true', sys.executable, "import ctypes" + ASK_VERSION
        self.assertEqual(self.launch(*command), (0, "True\n", ""))

    def test_a_linked_program_gets_our_library(self):
        self.write("libtensorflowlite_c.so", "not a library")
        program = shutil.copy(C_PROGRAM, self.folder)
        self.assertEqual(self.launch(program, DELEGATE, LD_LIBRARY_PATH=".")[::2], (0, ""))

    def test_install_does_the_same_inside_a_program(self):
        self.write("tflite_runtime/interpreter.py", THEIRS)
        code = "import ctypes, linnet, tflite_runtime.interpreter as early; linnet.install()\n"
        code += "Interpreter = early.Interpreter" + RUN_SIXFOLD + ASK_VERSION
        result = self.python(code, launcher=(), PYTHONPATH=str(PACKAGES))
        self.assertEqual(result, (0, "24.0\nTrue\n", ""))

    def test_another_sitecustomize_still_runs(self):
        self.write("site/sitecustomize.py", "print('mine')")
        self.assertEqual(self.python("pass", PYTHONPATH="site")[1], "mine\n")

    def test_the_status_is_the_commands(self):
        unused = "linnet-run: sh did not use Linnet\n"
        self.assertEqual(self.launch("sh", "-c", "exit 7"), (7, "", unused))
        self.assertEqual(self.launch("--", "sh", "-c", "kill -USR1 $$")[0], -signal.SIGUSR1)
        for command, status in (["./absent"], 127), (["."], 126), (["--colour"], 125), ([], 125):
            found, _, message = self.launch(*command)
            self.assertEqual((found, message.count("\n")), (status, 1))

    def test_signals_reach_the_command(self):
        script = "trap 'exit 5' TERM; echo ready; while :; do sleep 0.01; done"
        for number, status in (signal.SIGTERM, 5), (signal.SIGKILL, -signal.SIGKILL):
            pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.DEVNULL}
            with subprocess.Popen([LAUNCHER, "sh", "-c", script], **pipes) as process:
                process.stdout.readline()
                process.send_signal(number)
                # The pipe closes only when the command has ended too.
                process.communicate(timeout=30)
                self.assertEqual(process.returncode, status)


if __name__ == "__main__":
    unittest.main(argv=sys.argv[:1])
