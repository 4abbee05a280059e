# SPDX-License-Identifier: Apache-2.0
"""Compiles the spec of every NNAPI operation into one FlatBuffer of test models."""

import argparse
import importlib
import json
import re
import subprocess
import sys
import tempfile
from pathlib import Path

import numpy as np

from .chains import chains
from .variations import Example, variations
from .writer import SpecWriter, Table

ROOT = Path(__file__).resolve().parents[2]
HEADER = ROOT / "include/android/NeuralNetworksTypes.h"
SCHEMA = ROOT / "generated_tests/models.fbs"


def enumerators(name: str) -> dict[str, int]:
    """The values of one of the header's enumerations, by their names without the prefix."""
    before = HEADER.read_text().partition(f"}} {name};")[0]
    pairs = re.findall(r"^\s*ANEURALNETWORKS_(\w+) = (\d+)", before.rpartition("enum {")[2], re.M)
    return {enumerator: int(value) for enumerator, value in pairs}


def examples(operation: str) -> list[Example]:
    """What a spec defines: examples, and lists of them from a family of operations."""
    found: list[Example] = []
    for value in vars(importlib.import_module(f"spec.{operation.lower()}")).values():
        found += [
            e for e in (value if isinstance(value, list) else [value]) if isinstance(e, Example)
        ]
    if not found:
        sys.exit(f"spec/{operation.lower()}.py has no example")
    return found


def compile_spec(operation: str, codes: dict[str, int]) -> Table:
    writer = SpecWriter(operation, codes)
    for source in examples(operation):
        for variation in variations(operation, source):
            writer.add(variation)
    return writer.table()


def compile_chains(codes: dict[str, int]) -> Table:
    writer = SpecWriter("CHAINS", codes)
    for variation in chains(examples):
        writer.add(variation)
    return writer.table() | {"is_chains": True}


def write_depfile(depfile: Path, target: Path) -> None:
    """Lists every file that was read, so that the build needs no list of specs."""
    loaded = [Path(getattr(module, "__file__", None) or "/") for module in sys.modules.values()]
    sources = [HEADER, SCHEMA, *(path for path in loaded if path.is_relative_to(ROOT))]
    names = [str(path).replace(" ", "\\ ") for path in (target, *sources)]
    depfile.write_text(f"{names[0]}: {' '.join(names[1:])}\n")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("output", type=Path, help="the file to write, ending in .models")
    parser.add_argument("--flatc", default="flatc")
    parser.add_argument("--depfile", type=Path)
    args = parser.parse_args()

    np.seterr(divide="raise", over="raise", invalid="raise")
    operations = enumerators("OperationCode")
    codes = enumerators("OperandCode") | operations
    specs = [compile_spec(operation, codes) for operation in operations]
    specs.append(compile_chains(codes))
    with tempfile.TemporaryDirectory() as folder:
        text = Path(folder, args.output.stem + ".json")
        text.write_text(json.dumps({"specs": specs}, separators=(",", ":")))
        subprocess.run([args.flatc, "--binary", "-o", args.output.parent, SCHEMA, text], check=True)
    if args.depfile:
        write_depfile(args.depfile, args.output)


if __name__ == "__main__":
    main()
