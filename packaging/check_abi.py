# SPDX-License-Identifier: Apache-2.0
"""Compare the libraries' exports and the headers' declarations with packaging/abi.txt."""

import argparse
import difflib
import json
import re
import subprocess
import sys
from collections.abc import Iterator
from pathlib import Path
from typing import Any

BASELINE = Path(__file__).resolve().with_name("abi.txt")
INCLUDE = BASELINE.parents[1] / "include"
# The C headers only: the C++ headers are all inline, and add nothing to the ABI.
HEADERS = [
    path
    for path in sorted(INCLUDE.rglob("*.h"))
    if path == path.resolve()
    and not re.search(r"\nnamespace |Another name for", path.read_text(encoding="utf-8"))
]
PUBLIC = re.compile(
    r"ANeuralNetworks|ANEURALNETWORKS|AHardwareBuffer|AHARDWAREBUFFER|ARect|k?TfLite"
    r"|AAsset|AASSET|ASharedMemory|ANDROID_LOG|__android_log"
)
# libm and the loader are parts of libc, and libgcc_s comes with libstdc++.
ALLOWED_LIBRARIES = re.compile(r"(libc|libm|libstdc\+\+|libgcc_s|libdrm|ld-linux-[\w-]+)\.so\.\d+")
# docs/install.md promises these.
NEWEST_VERSIONS = {"GLIBC": (2, 34), "GLIBCXX": (3, 4, 30)}


def output_of(*command: str | Path) -> str:
    return subprocess.check_output(command, text=True)


def dependency_faults(library: Path) -> Iterator[str]:
    headers = output_of("objdump", "-p", library)
    for needed in re.findall(r"NEEDED\s+(\S+)", headers):
        if not ALLOWED_LIBRARIES.fullmatch(needed):
            yield f"{library.name} must not need {needed}"
    for family, version in re.findall(r"\b(GLIBC|GLIBCXX)_([\d.]+)", headers):
        if tuple(map(int, version.split("."))) > NEWEST_VERSIONS[family]:
            yield f"{library.name} needs {family}_{version}, which is newer than the docs say"


def exports(library: Path) -> Iterator[str]:
    (soname,) = re.findall(r"SONAME\s+(\S+)", output_of("objdump", "-p", library))
    symbols = output_of("nm", "--dynamic", "--defined-only", library)
    for name in sorted(re.findall(r"(?m)^\w+ [^A] (\S+)$", symbols)):
        yield f"{soname} exports {name}"


def dump_headers(option: str, uses: str = "") -> str:
    """What clang says of all the public headers together."""
    source = "".join(f'#include "{path}"\n' for path in HEADERS) + uses
    command = ["clang", "-xc", "-fsyntax-only", f"-I{INCLUDE}", "-Xclang", option, "-"]
    return subprocess.check_output(command, input=source, text=True)


def layouts() -> Iterator[str]:
    text = "".join(path.read_text(encoding="utf-8") for path in HEADERS)
    types = re.findall(r"(?m)^\} (\w+);", text) + re.findall(r"(struct \w+) \{", text)
    # clang lays out only what is used.
    uses = "".join(f'_Static_assert(sizeof({name}), "");' for name in types)
    dump = dump_headers("-fdump-record-layouts", uses)
    # An unnamed type is shown with its place in the file.
    dump = re.sub(r"\((unnamed|anonymous)[^)]*\)", "(unnamed)", dump)
    for record in sorted(dump.split("*** Dumping AST Record Layout")[1:]):
        name = re.findall(r"\| (.*)", record)[0]
        if not PUBLIC.search(name):
            continue
        size, alignment = re.findall(r"sizeof=(\d+), align=(\d+)", record)[0]
        yield f"{name}: size {size}, alignment {alignment}"
        for offset, field in re.findall(r"(?m)^ *(\S+) \|   (\S.*)", record):
            yield f"{name}: at {offset}, {field}"


def constants(enumeration: dict[str, Any]) -> Iterator[tuple[str, str]]:
    value = -1
    for constant in enumeration.get("inner", []):
        if constant["kind"] != "EnumConstantDecl":
            continue
        node = constant
        while "value" not in node and "inner" in node:
            node = node["inner"][0]
        value = int(node.get("value", value + 1))
        yield constant["name"], f"= {value}"


def declarations() -> Iterator[str]:
    found: set[tuple[str, str]] = set()
    for node in json.loads(dump_headers("-ast-dump=json"))["inner"]:
        if node["kind"] in ("FunctionDecl", "TypedefDecl"):
            found.add((node["name"], f"is {node['type']['qualType']}"))
        elif node["kind"] == "EnumDecl":
            found.update(constants(node))
    return (f"{name} {fact}" for name, fact in sorted(found) if PUBLIC.match(name))


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("libraries", type=Path, nargs="+")
    parser.add_argument("--update", action="store_true", help="rewrite the baseline")
    args = parser.parse_args()
    lines = [line for library in args.libraries for line in exports(library)]
    lines += [*layouts(), *declarations()]
    changes = difflib.unified_diff(BASELINE.read_text().splitlines(), lines, n=0, lineterm="")
    changed = [line for line in changes if line[:2] not in ("--", "++", "@@")]
    faults = [fault for library in args.libraries for fault in dependency_faults(library)]
    if args.update:
        BASELINE.write_text("\n".join(lines) + "\n")
    elif changed:
        faults.append(
            "The ABI differs from the baseline. Lines may be added, with `tools/dev abi --update`; "
            "one that goes breaks programs."
        )
    print("\n".join(changed + faults) or f"{len(lines)} facts agree with the baseline")
    return 1 if faults else 0


if __name__ == "__main__":
    sys.exit(main())
