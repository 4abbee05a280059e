# SPDX-License-Identifier: Apache-2.0
"""List the multiply-add inner loops of AArch64 objects, with llvm-mca's cycle estimates.

Fail if any of them spills a vector register to the stack.
"""

import argparse
import re
import subprocess
import sys
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

# LLVM describes the Cortex-A76 with the A57's model. The Neoverse N1 is the A76's server twin.
CORES = {"A55": "cortex-a55", "N1": "neoverse-n1"}
ITERATIONS = 100
FEWEST_MULTIPLIES = 8
MULTIPLY = re.compile(r"(fmla|sdot|smlal2?|smull2?)\s+v")
VECTOR_ON_STACK = re.compile(r"(ld|st)\w+\s+[q{].*\[sp")
BRANCH = re.compile(r"(b|b\.\w+|[ct]bn?z)\s.*?\b([0-9a-f]+) <.*")


@dataclass(frozen=True)
class Instruction:
    address: int
    text: str
    target: int | None

    @staticmethod
    def parse(address: str, text: str) -> "Instruction":
        branch = BRANCH.fullmatch(text)
        if not branch:
            return Instruction(int(address, 16), text, None)
        return Instruction(int(address, 16), text[: branch.start(2)] + "0", int(branch[2], 16))


Loop = list[Instruction]


def output_of(*command: str, text: str = "") -> str:
    return subprocess.run(command, input=text, stdout=subprocess.PIPE, text=True, check=True).stdout


def functions(path: Path) -> Iterator[tuple[str, list[Instruction]]]:
    listing = output_of("aarch64-linux-gnu-objdump", "-dC", "--no-show-raw-insn", str(path))
    listing = re.sub(r"linnet::cpu::\w+::|\(anonymous namespace\)::| __vector\(4\)", "", listing)
    for block in listing.split("\n\n"):
        if name := re.match(r"\w+ <(?:void )?([^(]+)", block):
            lines = re.findall(r"^ *([0-9a-f]+):\t(.*)$", block, re.MULTILINE)
            yield name[1].replace("linnet::cpu::", ""), [Instruction.parse(*line) for line in lines]


def count(pattern: re.Pattern[str], loop: Loop) -> int:
    return sum(bool(pattern.match(instruction.text)) for instruction in loop)


def loop_closed_by(code: dict[int, Instruction], branch: Instruction) -> Loop:
    """The loop that a branch closes, if all other conditional branches fall through; or []."""
    path: dict[int, Instruction] = {}
    address = branch.target
    while address in code and address not in path and code[address].text != "ret":
        step = path[address] = code[address]
        if step == branch:
            return list(path.values())
        address = step.target if step.text.split()[0] == "b" else address + 4
    return []


def busiest_inner_loop(instructions: list[Instruction]) -> Loop:
    code = {instruction.address: instruction for instruction in instructions}
    cycles = (loop_closed_by(code, branch) for branch in instructions if branch.target is not None)
    loops = [loop for loop in cycles if count(MULTIPLY, loop) >= FEWEST_MULTIPLIES]
    inner = [loop for loop in loops if not any(set(other) < set(loop) for other in loops)]
    return max(inner, key=lambda loop: (count(MULTIPLY, loop), -len(loop)), default=[])


def cycles_on(core: str, loop: Loop, mca: str) -> str:
    source = "\n".join(instruction.text for instruction in loop)
    options = ("-mtriple=aarch64", f"-mcpu={core}", f"-iterations={ITERATIONS}")
    report = output_of(mca, *options, text=source)
    return f"{int(report.split('Total Cycles:')[1].split()[0]) / ITERATIONS:.0f}"


def print_row(name: str, *cells: object) -> None:
    print(f"{name:56}" + "".join(f"{cell:>8}" for cell in cells))


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--mca", default="llvm-mca", help="version 17 or later")
    parser.add_argument("objects", type=Path, nargs="+")
    arguments = parser.parse_args()
    all_spills = 0
    for path in arguments.objects:
        print()
        print_row(f"{path.parent.name}/{path.name}", "length", "mul", "spills", *CORES)
        for name, instructions in functions(path):
            if loop := busiest_inner_loop(instructions):
                spills = count(VECTOR_ON_STACK, loop)
                cycles = (cycles_on(core, loop, arguments.mca) for core in CORES.values())
                print_row(name, len(loop), count(MULTIPLY, loop), spills, *cycles)
                all_spills += spills
    return 1 if all_spills else 0


if __name__ == "__main__":
    sys.exit(main())
