#!/usr/bin/python3
# SPDX-License-Identifier: Apache-2.0
"""Check the NNAPI headers and a built library's exports against a description of Android's ABI."""

import argparse
import json
import re
import subprocess
import sys
from collections.abc import Iterator
from pathlib import Path
from typing import Any

INCLUDE = Path(__file__).resolve().parents[3] / "include"
HARDWARE_BUFFER_CALLS = (
    "acquire",
    "allocate",
    "describe",
    "isSupported",
    "lock",
    "lockAndGetInfo",
    "lockPlanes",
    "release",
    "unlock",
)
Abi = dict[str, Any]


def assertions(abi: Abi) -> Iterator[str]:
    """Lines that compile, as C and as C++, only if the headers agree with the ABI."""
    yield "#include <android/NeuralNetworksExtensions.h>"
    yield "#include <assert.h>"
    yield "#include <stdalign.h>"
    for values in [*abi["enums"].values(), abi["constants"]]:
        for name, value in values.items():
            yield f'static_assert({name} == {value}, "");'
    for name in [*abi["enums"], *abi["opaqueTypes"]]:
        yield f"extern {name}* a_{name};"
    for name, meaning in abi["typedefs"].items():
        yield f"typedef {meaning} {name};"
    for function in abi["functions"]:
        parameters = ", ".join(p["type"] for p in function["parameters"]) or "void"
        name = function["name"]
        yield f"{function['returns']} (*a_{name})({parameters}) = {name};"
    for name, struct in abi["structs"].items():
        yield f"extern {name} a_{name};"
        for field in struct["fields"]:
            yield f"{field['type']}* a_{name}_{field['name']} = &a_{name}.{field['name']};"
        for pointer_size, layout in ((8, struct["lp64"]), (4, struct["ilp32"])):
            facts = [f"sizeof({name}) == {layout['size']}"]
            facts.append(f"alignof({name}) == {layout['alignment']}")
            for field, offset in zip(struct["fields"], layout["offsets"], strict=True):
                facts.append(f"offsetof({name}, {field['name']}) == {offset}")
            yield f'static_assert(sizeof(void*) != {pointer_size} || ({" && ".join(facts)}), "");'


def header_faults(abi: Abi) -> Iterator[str]:
    source = "\n".join(assertions(abi)) + "\n"
    strict = ["-Wall", "-Wextra", "-pedantic", "-Werror", "-fsyntax-only", f"-I{INCLUDE}", "-"]
    for compiler in (["cc", "-xc", "-std=c11"], ["c++", "-xc++", "-std=c++11"]):
        if subprocess.run([*compiler, *strict], input=source, text=True, check=False).returncode:
            yield f"the headers disagree with the ABI under {compiler[0]}"


def library_faults(abi: Abi, library: str) -> Iterator[str]:
    versions = abi["symbolVersions"]
    expected = {
        f"{function['name']}@@{versions['extension' if function['extension'] else 'public']}"
        for function in abi["functions"]
    }
    expected |= {f"AHardwareBuffer_{call}@@LIBNATIVEWINDOW" for call in HARDWARE_BUFFER_CALLS}
    symbols = subprocess.check_output(["nm", "-D", "--defined-only", library], text=True)
    exported = set(re.findall(r"^\w+ [^A] (\S+)$", symbols, re.MULTILINE))
    yield from (f"{name} is not exported" for name in sorted(expected - exported))
    yield from (f"{name} must not be exported" for name in sorted(exported - expected))
    headers = subprocess.check_output(["objdump", "-p", library], text=True)
    if re.findall(r"SONAME\s+(\S+)", headers) != [abi["library"]]:
        yield f"the SONAME is not {abi['library']}"


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("abi", type=Path, help="the ABI, as JSON")
    parser.add_argument("library", help="libneuralnetworks.so")
    args = parser.parse_args()
    abi = json.loads(args.abi.read_text())
    faults = [*header_faults(abi), *library_faults(abi, args.library)]
    print("\n".join(faults) or f"{len(abi['functions'])} functions agree with the ABI")
    return 1 if faults else 0


if __name__ == "__main__":
    sys.exit(main())
