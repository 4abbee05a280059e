# SPDX-License-Identifier: Apache-2.0
"""Write the importer's test cases into a folder, in the form that tflite_case.h describes."""

import importlib
import sys
from pathlib import Path

CASES = Path(__file__).resolve().parents[1] / "runtime/tflite/import/tests"
TRAILER = bytes(12)
ENCODED_BYTES = 64


def encode_as_name(contents: bytes) -> str:
    return "".join(chr(64 + byte // 16) + chr(64 + byte % 16) for byte in contents[:ENCODED_BYTES])


def main() -> None:
    folder = Path(sys.argv[1])
    sys.path.insert(0, str(CASES))
    for module in sorted(CASES.glob("cases_*.py")):
        importlib.import_module(module.stem)
    builder = importlib.import_module("builder")
    for number, case in enumerate(importlib.import_module("case").CASES):
        model = builder.describe(case.graphs)
        graph = model.subgraphs[0]
        for index, value in zip(graph.inputs, case.feeds[0], strict=True):
            graph.tensors[index].name = encode_as_name(builder.array_bytes(value))
        (folder / f"{number}.tflite").write_bytes(builder.serialize(model) + TRAILER)
    for file in map(Path, sys.argv[2:]):
        (folder / f"{file.stem}.tflite").write_bytes(file.read_bytes() + TRAILER)


if __name__ == "__main__":
    main()
