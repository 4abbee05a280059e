# SPDX-License-Identifier: Apache-2.0
"""Runs generated models through the TFLite C API, with the delegate on an NPU and on the CPU."""

import argparse
import os
import subprocess
import sys
import tempfile

import block_families
import families
import models
import numpy as np
from check_models import ONCE
from interpreter import Host

# Per NPU: the families that it must mostly run, and the LSBs by which each layer may be off.
EXPECTED = {
    "linnet-ethos-u65": (families.ALL, 0),
    "linnet-rk3588": (
        [
            *families.CORE,
            families.large_layer,
            families.dilated,
            families.fully_connected,
            families.max_pool,
            families.average_pool,
            families.add,
            families.requantize,
            families.table,
            families.concatenate,
            families.pad,
            families.slices,
            families.network,
            families.chain,
            families.nested_tensors,
            *block_families.ALL,
        ],
        1,
    ),
}
# These round once where TFLite rounds twice, or round a fraction.
INEXACT = [families.average_pool, families.resize]
LEAST_SHARE = 0.75


def refusal(reports, device):
    """Why the device did not run all of the model, or None."""
    partitions = [partition for report in reports for partition in report["partitions"]]
    if partitions and all(partition["device"] == device for partition in partitions):
        return None
    reasons = [
        r["reason"] for report in reports for r in report["refusals"] if r["device"] == device
    ]
    return reasons[0] if reasons else "no operation was left to run"


def verifies(bench, path, inputs, devices):
    """Whether each layer is within one LSB, on the values that the NPU itself gave it."""
    files = []
    for index, array in enumerate(inputs):
        array.tofile(file := path.with_suffix(f".input{index}"))
        files.append(f"input{index}:{file}")
    command = [bench, path, "--verify", *ONCE, f"--input_layer_value_files={','.join(files)}"]
    environment = os.environ | {"LINNET_DEVICES": devices}
    return subprocess.run(command, env=environment, stdout=subprocess.DEVNULL).returncode == 0


def sweep(family, count, device, npu, cpu, bench):
    """Prints a line, and returns whether all is well."""
    required, lsbs = EXPECTED[device]
    cases = [families.generate(family, index) for index in range(count)]
    ran = worst = failures = 0
    reasons = set()
    with tempfile.TemporaryDirectory() as folder:
        for index, path in enumerate(models.write(cases, folder)):
            model = cases[index]
            inputs = [model.bytes(tensor.shape, tensor.dtype) for tensor in model.inputs]
            devices = f"{device},nnapi-reference"
            actual, reports = npu.run(path, inputs, model.outputs, LINNET_DEVICES=devices)
            if reason := refusal(reports, device):
                reasons.add(reason)
                continue
            expected, _ = cpu.run(path, inputs, model.outputs, LINNET_DEVICES="nnapi-reference")
            off = max(
                np.abs(a.astype(int) - e).max() for a, e in zip(actual, expected, strict=True)
            )
            ran, worst = ran + 1, max(worst, off)
            if off <= max(lsbs * len(model.ops), family in INEXACT):
                continue
            # Where layers may be one LSB off, a later one can magnify that without any limit.
            if not (lsbs and len(model.ops) > 1 and verifies(bench, path, inputs, devices)):
                failures += 1
                print(f"FAILED: case {index} is off by {off} LSBs: {model.describe()}")
    print(
        f"{family.__name__:26} {ran:4} of {count} ran, {failures} wrong, at most {worst} LSBs off"
    )
    if family in required and ran < LEAST_SHARE * count:
        print(f"FAILED: too few ran: {'; '.join(sorted(reasons))}")
        return False
    return failures == 0


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("device", choices=EXPECTED)
    parser.add_argument("library", help="a library with the TFLite C API")
    parser.add_argument("delegate", help="liblinnet_delegate.so")
    parser.add_argument("bench", help="nn-bench")
    parser.add_argument("--count", type=int, default=100, help="cases of each family")
    parser.add_argument("--family", help="only the families whose name holds this", default="")
    args = parser.parse_args()
    npu, cpu = Host(args.library, args.delegate), Host(args.library)
    results = [
        sweep(
            family,
            args.count * (3 if family in families.CORE else 1),
            args.device,
            npu,
            cpu,
            args.bench,
        )
        for family in [*families.ALL, *block_families.ALL]
        if args.family in family.__name__
    ]
    return 0 if results and all(results) else 1


if __name__ == "__main__":
    sys.exit(main())
