# SPDX-License-Identifier: Apache-2.0
"""The verdict of `tools/dev npu`, in a tree whose programs do nothing: python3 THIS tools/dev"""

import os
import shutil
import subprocess
import sys
import tempfile
import unittest
from pathlib import Path

SHARED = ["shared/nnapi", "shared/models", "shared/npu/networks"]


def verdict(*shared_folders, checks="true"):
    programs = {
        "bin/dpkg-query": "echo ii",
        "bin/ninja": "true",
        "project/build/build.ninja": "",
        "project/build/nn-sim": checks,
    }
    with tempfile.TemporaryDirectory() as name:
        root = Path(name)
        for folder in ["bin", "project/build", "project/tools", *shared_folders]:
            (root / folder).mkdir(parents=True)
        for path, command in programs.items():
            (root / path).write_text(f"#!/bin/sh\n{command}\n")
            (root / path).chmod(0o755)
        shutil.copytree(f"{DEV}.d", root / "project/tools/dev.d")
        return subprocess.run(
            [shutil.copy(DEV, root / "project/tools"), "npu", "rk3588"],
            env={"PATH": f"{root}/bin:{os.environ['PATH']}"},
            stdout=subprocess.PIPE,
            text=True,
        ).stdout


class Verdict(unittest.TestCase):
    def test_all_passed_only_if_all_ran_and_passed(self):
        self.assertIn("All checks passed", verdict(*SHARED))
        self.assertNotIn("passed", verdict(*SHARED, checks="false"))

    def test_names_what_was_skipped(self):
        for present, skipped, ran in [
            ("shared/nnapi", "published models", "vectors"),
            ("shared/models", "vectors", "published models"),
        ]:
            text = verdict(present)
            self.assertRegex(text, f"skipped:\n.*{skipped} on linnet-rk3588")
            self.assertNotRegex(text, f"All checks|{ran}")


if __name__ == "__main__":
    DEV = sys.argv.pop(1)
    unittest.main()
