# SPDX-License-Identifier: Apache-2.0
"""Compiles the layers behind Mesa's recorded jobs, checks the results, and compares the registers.

nn-sim rk3588 python3 compare_with_mesa.py LIBTENSORFLOWLITE_C RECORDINGS
"""

import json
import os
import sys
import tempfile
from collections import Counter
from dataclasses import dataclass

from recorded_layers import Host, check_all, run

CHAINS = os.environ.get("NN_SIM_DRIVER") == "rknpu"


def recorded_tasks(meta, arrays):
    (start,) = [b["address"] for b in meta["buffers"] if b["array"] == "buffer_commands"]
    words = arrays["buffer_commands"].view("<u8")
    tasks = [task for job in meta["jobs"] for task in job["tasks"]]
    return [words[(task["address"] - start) // 8 :][: task["count"]].tolist() for task in tasks]


def registers_of(words):
    return Counter({word & 0xFFFF: word >> 16 & 0xFFFFFFFF for word in words})


@dataclass
class Pair:
    """A task of each compiler, and the first of each for the layer."""

    layer: dict
    ours: Counter
    mesa: Counter
    our_first: Counter
    mesa_first: Counter


def addresses(p, register):
    """Buffers lie elsewhere, but each task starts as far into them."""
    return p.ours[register] - p.our_first[register] == p.mesa[register] - p.mesa_first[register]


def links(p, register):
    """Mesa links each task to the next. `rocket` ignores the links; on `rknpu` we link too."""
    if CHAINS:
        return register == 0x0010 and p.ours[register] != 0 and p.mesa[register] != 0
    return p.ours[register] == 0


def multiplier(p, register):
    """We round the multiplier to nearest, where Mesa rounds it up or first halves the sums."""
    scales = [p.layer[name]["scale"][0] for name in ("weights", "output")]
    exact = p.layer["inputs"][0]["scale"][0] * scales[0] / scales[1]
    return (
        abs(p.ours[0x4084] - exact * 2 ** p.ours[0x4088]) <= 0.51
        and p.ours[0x301C] == 0
        and p.ours[0x4088] == p.mesa[0x4088] + p.mesa[0x301C]
    )


def pad_value(p, register):
    """The bytes that count are equal. Mesa repeats the first only for some zero points."""
    mask = 0xFFFF if p.layer["op"] == "DEPTHWISE_CONV_2D" else 0xFF
    return p.ours[register] & mask == p.mesa[register] & mask


def single_window(p, register):
    """With only one window the stride is unused, and we write 1."""
    return p.layer["output"]["shape"][1:3] == [1, 1] and p.ours[register] in (0x9, 0x340)


def banks(p, register):
    """Mesa reserves banks for 3 atoms as for 8, and for weights without their padding to atoms."""
    channels = p.layer["inputs"][0]["shape"][3]
    same_reuse = p.ours[0x1040] >> 8 == p.mesa[0x1040] >> 8
    return (channels < 16 or -(-channels // 16) == 3) and same_reuse


def rows(p, register):
    """With fewer banks for the input, we cut the rows elsewhere."""
    rest = {0x1020: 0xFFFF0000, 0x1084: 0xFFFF0000, 0x3014: 0xFFFF, 0x405C: 0xFFFF}.get(register, 0)
    fewer = p.ours[0x1040] & 0xF < p.mesa[0x1040] & 0xF
    return fewer and p.layer["tasks"] > 1 and p.ours[register] & rest == p.mesa[register] & rest


ACCOUNTS = {
    addresses: [0x1070, 0x1110, 0x4020, 0x5020],
    links: [0x0010, 0x0014],
    multiplier: [0x301C, 0x4084, 0x4088],
    pad_value: [0x1184],
    single_window: [0x1010, 0x1014],
    banks: [0x1040],
    rows: [0x1020, 0x102C, 0x1070, 0x1084, 0x3014, 0x4020, 0x4034, 0x405C, 0x5010],
}


def compare(layer, our_tasks, mesa_tasks, tally):
    """Returns the differences that nothing accounts for."""
    if len(our_tasks) != len(mesa_tasks):
        return [f"{len(our_tasks)} tasks where Mesa has {len(mesa_tasks)}"]
    layer, problems = layer | {"tasks": len(our_tasks)}, []
    firsts = registers_of(our_tasks[0]), registers_of(mesa_tasks[0])
    for our_words, mesa_words in zip(our_tasks, mesa_tasks, strict=True):
        order = [[(w & 0xFFFF, w >> 48) for w in words] for words in (our_words, mesa_words)]
        for commands in order:
            del commands[-4]  # The link to the next task.
        if order[0] != order[1]:
            problems.append("the commands come in another order")
        pair = Pair(layer, registers_of(our_words), registers_of(mesa_words), *firsts)
        for register in pair.ours | pair.mesa:
            ours, mesa = pair.ours[register], pair.mesa[register]
            if ours == mesa:
                continue
            fitting = (
                a for a, listed in ACCOUNTS.items() if register in listed and a(pair, register)
            )
            if account := next(fitting, None):
                tally[account] += 1
            else:
                problems.append(f"register {register:#x} is {ours:#x}, and {mesa:#x} in Mesa's")
    return problems


def check(host, meta, arrays, tally):
    with tempfile.NamedTemporaryFile("r") as trace:
        # Mesa uses one core, and so do we if the others fail their known-answer job.
        settings = {"NN_SIM_TRACE": trace.name, "NN_SIM_FAULTS": "wrong=multicore"}
        problems = run(host, meta["layer"], arrays, **settings)
        # Known-answer jobs come first, and on `rocket` our last task writes the completion marker.
        our_tasks = json.loads(trace.readlines()[-1])[: None if CHAINS else -1]
    if meta["board"] == "pass":
        problems += compare(meta["layer"], our_tasks, recorded_tasks(meta, arrays), tally)
    return problems


def main():
    host, tally = Host(sys.argv[1]), Counter()
    status = check_all(sys.argv[2], lambda meta, arrays: check(host, meta, arrays, tally))
    for account, count in tally.most_common():
        print(f"{count:4} registers: {account.__doc__}")
    return status


if __name__ == "__main__":
    sys.exit(main())
