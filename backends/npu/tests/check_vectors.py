# SPDX-License-Identifier: Apache-2.0
"""Runs Android's vectors on an NPU alone, and counts them by operation and type."""

import argparse
import gzip
import json
import sys
from collections import Counter, defaultdict
from pathlib import Path

FILTERS = ["CONV_2D", "DEPTHWISE_CONV_2D", "FULLY_CONNECTED"]
# The operations of which both uint8 and int8 cases must run.
REQUIRED = {
    "linnet-ethos-u65": [
        *FILTERS, "AVERAGE_POOL_2D", "MAX_POOL_2D", "MEAN", "ADD", "SUB", "MUL", "MINIMUM",
        "MAXIMUM", "RELU", "LOGISTIC", "TANH", "HARD_SWISH", "CONCATENATION", "PAD",
        "STRIDED_SLICE", "RESHAPE", "RESIZE_BILINEAR", "RESIZE_NEAREST_NEIGHBOR",
    ],
    "linnet-rk3588": [
        *FILTERS, "ADD", "SUB", "MUL", "AVERAGE_POOL_2D", "MAX_POOL_2D", "RELU", "RELU6",
        "LOGISTIC", "TANH", "HARD_SWISH", "CONCATENATION", "PAD", "STRIDED_SLICE",
    ],
}  # fmt: skip
TYPES = {"TENSOR_QUANT8_ASYMM_SIGNED": "int8", "TENSOR_QUANT8_ASYMM": "uint8"}


def type_of(model):
    used = {operand["type"] for operand in model["main"]["operands"]}
    return next((name for code, name in TYPES.items() if code in used), "other")


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("device", choices=REQUIRED)
    parser.add_argument("lib", help="libneuralnetworks.so")
    parser.add_argument("folder", type=Path, help="the one with run_vectors.py")
    parser.add_argument("--variant", nargs="+", help="those of run_vectors.py; by default all")
    args = parser.parse_args()
    sys.path.insert(0, str(args.folder))
    import run_vectors

    args.variant = args.variant or run_vectors.VARIANTS
    vars(args).update(
        vectors=args.folder / "vectors", filter=run_vectors.regex(""), jobs=2, timeout=300
    )
    counts = defaultdict(Counter)
    types = {
        model["name"]: type_of(model)
        for path in args.vectors.glob("*.json.gz")
        for model in json.loads(gzip.decompress(path.read_bytes()))["models"]
    }
    for operation, name, variant, outcome in run_vectors.run_all(args):
        kind = {"signed": "int8", "expected-failure": "other"}.get(variant, types.get(name))
        counts[f"{operation} {kind}"][outcome.status] += 1
        if outcome.status == "failed":
            print(f"FAILED: {name} [{variant}]: {outcome.detail}")
    for subject, count in sorted(counts.items()):
        if count["passed"] and not subject.endswith("other"):
            print(f"{subject:32} {run_vectors.summary(count)}")
    total = sum(counts.values(), Counter())
    print(run_vectors.summary(total))
    wanted = [f"{name} {kind}" for name in REQUIRED[args.device] for kind in TYPES.values()]
    if missing := [subject for subject in wanted if not counts[subject]["passed"]]:
        print(f"FAILED: no case ran of {', '.join(missing)}")
    return 1 if missing or total["failed"] else 0


if __name__ == "__main__":
    sys.exit(main())
