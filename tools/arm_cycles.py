# SPDX-License-Identifier: Apache-2.0
"""Estimate the cycles of one inference on an Arm core, in Linnet and in LiteRT.

qemu counts how often each basic block runs, and llvm-mca estimates the hot blocks' cycles, as if
each ran in a loop with all data in the L1 cache. The result is a model's estimate, not a timing.
"""

import argparse
import ctypes
import importlib
import os
import re
import statistics
import subprocess
import sys
import tempfile
from collections import Counter
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from pathlib import Path

TOOLS = Path(__file__).resolve().parent
ITERATIONS = 30
# Blocks with less than this share of a run's instructions count one cycle for each.
HOT_SHARE = 2e-4
ARMV8_0 = "fp asimd evtstrm aes pmull sha1 sha2 crc32 cpuid"
ARMV8_2 = f"{ARMV8_0} atomics fphp asimdhp asimdrdm lrcpc dcpop asimddp"


@dataclass(frozen=True)
class Core:
    part: int
    features: str
    qemu: str
    llvm: str
    isa: str


# LLVM describes the Cortex-A76 with the A57's model. The Neoverse N1 is the A76's server twin.
CORES = {
    "a53": Core(0xD03, ARMV8_0, "cortex-a53", "cortex-a53", "neon"),
    "a55": Core(0xD05, ARMV8_2, "cortex-a76", "cortex-a55", "neondot"),
    "a76": Core(0xD0B, ARMV8_2, "cortex-a76", "neoverse-n1", "neondotwide"),
}

Block = str  # Its instruction words, in hexadecimal.
Profile = Counter[Block]


def load_in_linnet(library: str, model: str) -> Callable[[], object]:
    api = ctypes.CDLL(library)

    def create(name: str, *arguments: object) -> ctypes.c_void_p:
        function = getattr(api, f"TfLite{name}")
        function.restype = ctypes.c_void_p
        return ctypes.c_void_p(function(*arguments))

    options = create("InterpreterOptionsCreate")
    api.TfLiteInterpreterOptionsSetNumThreads(options, 1)
    file = create("ModelCreateFromFile", os.fsencode(model))
    interpreter = create("InterpreterCreate", file, options)
    if api.TfLiteInterpreterAllocateTensors(interpreter) != 0:
        raise SystemExit(f"Linnet cannot run {model}")
    return lambda: api.TfLiteInterpreterInvoke(interpreter)


def load_in_litert(model: str) -> Callable[[], object]:
    api = importlib.import_module("ai_edge_litert.interpreter")
    interpreter = api.Interpreter(model, num_threads=1)
    interpreter.allocate_tensors()
    for tensor in interpreter.get_input_details():
        interpreter.tensor(tensor["index"])().fill(0)
    return lambda: interpreter.invoke()


def run_as_guest(library: str, *models: str) -> None:
    """Marks the second run of each model, in each runtime, with two calls of getppid."""
    for model in models:
        for run in load_in_linnet(library, model), load_in_litert(model):
            run()
            os.getppid()
            run()
            os.getppid()


def profile(root: Path, core: Core, library: Path, models: list[Path]) -> list[Profile]:
    """Runs the models under qemu. Gives each model's block counts in Linnet, then in LiteRT."""
    with tempfile.TemporaryDirectory() as folder:
        view, plugin = Path(folder) / "root", Path(folder) / "blocks.so"
        subprocess.check_call(
            ["cc", "-O2", "-shared", "-fPIC", TOOLS / "arm_blocks.c", "-o", plugin]
        )
        # LiteRT chooses its kernels by /proc/cpuinfo, which qemu looks for under the root first.
        (view / "proc").mkdir(parents=True)
        for entry in root.iterdir():
            (view / entry.name).symlink_to(entry)
        description = (
            f"Features\t: {core.features}\nCPU implementer\t: 0x41\nCPU architecture: 8\n"
            f"CPU variant\t: 0x1\nCPU part\t: {core.part:#x}\nCPU revision\t: 0\n"
        )
        processors = (f"processor\t: {i}\n{description}\n" for i in range(os.cpu_count() or 1))
        (view / "proc/cpuinfo").write_text("".join(processors))
        libraries = root / "usr/lib/aarch64-linux-gnu"
        printed = output_of(
            *("qemu-aarch64", "-cpu", core.qemu, "-plugin", str(plugin), "-L", str(view)),
            *("-E", f"LD_LIBRARY_PATH={libraries}/blas:{libraries}/lapack"),
            *("-E", f"PYTHONPATH={root}/litert", "-E", f"LINNET_ISA={core.isa}"),
            *(f"{root}/usr/bin/python3", "-B", __file__, "--guest", str(library)),
            *map(str, models),
        )
    profiles = []
    for part in printed.split("end\n")[1::2]:
        profiles.append(runs := Profile())
        for count, block in re.findall(r"^block (\d+) (.*)$", part, re.MULTILINE):
            runs[block] += int(count)
    return profiles


def output_of(*command: str, text: str = "") -> str:
    return subprocess.run(command, input=text, stdout=subprocess.PIPE, text=True, check=True).stdout


def length_of(block: Block) -> int:
    return block.count(" ") + 1


def instructions_in(runs: Profile) -> int:
    return sum(count * length_of(block) for block, count in runs.items())


def cycles_of(blocks: list[Block], core: Core, llvm: str) -> dict[Block, float]:
    words = (bytes.fromhex(word)[::-1] for block in blocks for word in block.split())
    encoded = "\n".join(" ".join(map(hex, word)) for word in words)
    target = ("-triple=aarch64", f"-mcpu={core.llvm}")
    listing = output_of(f"llvm-mc{llvm}", "--disassemble", *target, text=encoded)
    # Calls and returns become plain branches. llvm-mca would charge a call 100 cycles, though the
    # callee's blocks are counted separately, and it would warn about returns.
    listing = re.sub(r"\t(bl|blr|ret)\b.*", "\tb 0", listing)
    lines = iter(line for line in listing.splitlines() if not line.strip().startswith("."))
    source = "".join(
        "# LLVM-MCA-BEGIN\n{}\n# LLVM-MCA-END\n".format(
            "\n".join(next(lines) for _ in range(length_of(block)))
        )
        for block in blocks
    )
    views = ("-all-views=false", "-summary-view", f"-iterations={ITERATIONS}")
    report = output_of(f"llvm-mca{llvm}", "-mtriple=aarch64", target[1], *views, text=source)
    totals = re.findall(r"Total Cycles: *(\d+)", report)
    return {block: int(total) / ITERATIONS for block, total in zip(blocks, totals, strict=True)}


def hot_blocks(profiles: Iterable[Profile]) -> list[Block]:
    hot = set[Block]()
    for runs in profiles:
        least = HOT_SHARE * instructions_in(runs)
        hot.update(block for block, count in runs.items() if count * length_of(block) >= least)
    return sorted(hot)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("root", type=Path, help="an arm64 root with Python, NumPy and litert/")
    parser.add_argument("library", type=Path, help="the arm64 libtensorflowlite_c.so")
    parser.add_argument("models", type=Path, nargs="+")
    parser.add_argument("--core", choices=CORES, action="append", help="by default, each")
    parser.add_argument("--llvm", default="", help="the suffix of LLVM's programs, such as -19")
    arguments = parser.parse_args()
    for name in arguments.core or CORES:
        core = CORES[name]
        profiles = profile(arguments.root.resolve(), core, arguments.library, arguments.models)
        cycles = cycles_of(hot_blocks(profiles), core, arguments.llvm)
        totals = [
            sum(count * cycles.get(block, length_of(block)) for block, count in runs.items())
            for runs in profiles
        ]
        title = f"Cortex-{name.upper()}, millions of cycles"
        print(f"{title:36}{'Linnet':>9}{'LiteRT':>9}{'ratio':>8}")
        ratios = []
        for model, ours, theirs in zip(arguments.models, totals[::2], totals[1::2], strict=True):
            ratios.append(theirs / ours)
            print(f"{model.stem:36}{ours / 1e6:9.2f}{theirs / 1e6:9.2f}{ratios[-1]:7.2f}x")
        print(f"{'geometric mean':54}{statistics.geometric_mean(ratios):7.2f}x", flush=True)


if __name__ == "__main__":
    run_as_guest(*sys.argv[2:]) if sys.argv[1:2] == ["--guest"] else main()
