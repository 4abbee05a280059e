# SPDX-License-Identifier: Apache-2.0
"""Verifies each layer of the quantized models on an NPU, and checks how much of them it runs."""

import argparse
import json
import os
import re
import subprocess
import sys
import tempfile
from pathlib import Path

# The models of which 90% of the multiply-adds and 60% of the operations must be on the NPU.
MOSTLY_ON_NPU = {
    "linnet-ethos-u65": "mobilenet|yolo_fastest|deeplab|movenet",
    "linnet-rk3588": "mobilenet|yolo",
}
ONCE = ["--num_runs=1", "--min_secs=0", "--warmup_runs=0", "--warmup_min_secs=0"]


def check(bench, path, device, whole):
    with tempfile.NamedTemporaryFile("r") as report:
        settings = {
            "LINNET_DEVICES": f"{device},linnet-cpu,nnapi-reference",
            "LINNET_REPORT": report.name,
        }
        command = [bench, path, "--verify", *ONCE]
        result = subprocess.run(command, env=os.environ | settings, stdout=subprocess.DEVNULL)
        if result.returncode != 0:
            print(f"FAILED: {path.stem}")
            return False
        partitions = json.loads(report.readline())["partitions"]

    def share(measure):
        on_npu = sum(measure(each) for each in partitions if each["device"] == device)
        return on_npu / max(sum(map(measure, partitions)), 1)

    macs, operations = share(lambda p: p["macs"]), share(lambda p: len(p["operations"]))
    print(f"{path.stem:28} verified; {macs:6.1%} of multiply-adds, {operations:4.0%} of operations")
    if whole and [each["device"] for each in partitions] != [device]:
        print(f"FAILED: it is {len(partitions)} partitions, not one on the NPU")
        return False
    if re.search(MOSTLY_ON_NPU[device], path.stem) and (macs < 0.9 or operations < 0.6):
        print("FAILED: too little of it is on the NPU")
        return False
    return True


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("device", choices=MOSTLY_ON_NPU)
    parser.add_argument("bench", help="nn-bench")
    parser.add_argument("folder", type=Path, help="the one with the models")
    parser.add_argument("--filter", default="", help="searched in the models' names")
    parser.add_argument("--whole", action="store_true", help="each must be one partition")
    args = parser.parse_args()
    paths = sorted(args.folder.glob("*_[ui]8.tflite"))
    paths = [path for path in paths if re.search(args.filter, path.stem)]
    results = [check(args.bench, path, args.device, args.whole) for path in paths]
    return 0 if results and all(results) else 1


if __name__ == "__main__":
    sys.exit(main())
