# SPDX-License-Identifier: Apache-2.0
"""Run clang-tidy in parallel, skipping each compilation that has passed in the same form before."""

import argparse
import functools
import hashlib
import json
import os
import shlex
import subprocess
import sys
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path

CONFIGURATION = Path(__file__).resolve().parents[1] / ".clang-tidy"
STAMPS = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "linnet" / "clang-tidy"
OPTIONS_NAMING_OUTPUTS = ("-o", "-MF", "-MQ")
# Warnings are the compiler's business, and clang refuses the options that only GCC has.
IGNORED_OPTIONS = ("-MD", "-W", "-fdiagnostics-color", "-fvect-cost-model", "-fsched", "--param=")
# The kernels of the other instruction sets show every line that these would.
REDUNDANT_VARIANTS = {f"-DLINNET_ISA={isa}" for isa in ("avx512", "avx512vnni256", "avxvnni")}


@dataclass(frozen=True)
class Compilation:
    """Its paths are relative to the build folder, and so the same in every clone."""

    compiler: str
    options: tuple[str, ...]
    file: str

    @staticmethod
    def parse(command: str, file: str) -> "Compilation":
        words = iter(word for word in shlex.split(command) if Path(word).name != "ccache")
        compiler = next(words)
        options = []
        for word in words:
            if word in OPTIONS_NAMING_OUTPUTS:
                next(words)
            elif word not in ("-c", file) and not word.startswith(IGNORED_OPTIONS):
                options.append(word)
        return Compilation(compiler, tuple(options), file)


def read_dependencies(build: Path) -> dict[str, list[str]]:
    """The source and the headers of each object, as its last compilation found them."""
    listing = subprocess.check_output(["ninja", "-t", "deps"], cwd=build, text=True)
    records = (record.splitlines() for record in listing.split("\n\n") if record)
    return {head.partition(": #deps")[0]: list(map(str.strip, paths)) for head, *paths in records}


@functools.cache
def digest(file: Path) -> bytes:
    return hashlib.sha256(file.read_bytes()).digest()


def check(compilation: Compilation, sources: list[str], build: Path, settings: bytes) -> str:
    contents = b"".join(digest(build / source) for source in sources)
    stamp = STAMPS / hashlib.sha256(settings + repr(compilation).encode() + contents).hexdigest()
    if sources and stamp.exists():
        return "unchanged"
    command = ["clang-tidy", "--quiet", compilation.file, "--", *compilation.options]
    command.append("-fdelayed-template-parsing")  # Skips the unused bulk of the standard library.
    result = subprocess.run(command, cwd=build, capture_output=True, text=True, errors="replace")
    if result.returncode != 0:
        print(result.stdout + result.stderr, end="", flush=True)
        return "failed"
    stamp.touch()
    return "passed"


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("build", type=Path, help="a build folder that is up to date")
    parser.add_argument("files", type=Path, nargs="+")
    arguments = parser.parse_args()
    build: Path = arguments.build
    wanted: set[Path] = {file.resolve() for file in arguments.files}

    dependencies = read_dependencies(build)
    compilations = {
        Compilation.parse(entry["command"], entry["file"]): dependencies.get(entry["output"], [])
        for entry in json.loads((build / "compile_commands.json").read_text())
        if (build / entry["file"]).resolve() in wanted
        and REDUNDANT_VARIANTS.isdisjoint(entry["command"].split())
    }
    for file in sorted(wanted - {(build / each.file).resolve() for each in compilations}):
        print(f"clang-tidy: {os.path.relpath(file)} is not part of this build")

    STAMPS.mkdir(parents=True, exist_ok=True)
    version = subprocess.check_output(["clang-tidy", "--version"]).split(b"Default target")[0]
    settings = version + CONFIGURATION.read_bytes()
    with ThreadPoolExecutor(len(os.sched_getaffinity(0))) as pool:
        outcomes = Counter(
            pool.map(lambda each: check(each, compilations[each], build, settings), compilations)
        )
    print("clang-tidy:", ", ".join(f"{count} {name}" for name, count in sorted(outcomes.items())))
    return 1 if outcomes["failed"] else 0


if __name__ == "__main__":
    sys.exit(main())
