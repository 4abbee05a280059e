# SPDX-License-Identifier: Apache-2.0
"""Replays Mesa's recorded jobs: nn-sim rk3588 python3 replay_rocket.py FOLDER

Layers that pass on a board must come out right, and those that fail there must not. With
`--driver rknpu`, a layer's tasks follow the links that Mesa wrote between them.
"""

import contextlib
import json
import os
import sys
from pathlib import Path

import numpy as np
import rknpu_driver
import rocket_driver
from rocket_driver import complaints, from_surfaces

Device = (rknpu_driver if os.environ.get("NN_SIM_DRIVER") == "rknpu" else rocket_driver).Device
# The next task, the input, the weights, the output and the biases.
ADDRESS_REGISTERS = [0x0010, 0x1070, 0x1110, 0x4020, 0x5020]


def load_buffers(device, meta, arrays):
    """Returns the buffers, and a function from a recorded address to the present one."""
    buffers = {entry["array"]: device.buffer(arrays[entry["array"]]) for entry in meta["buffers"]}

    def move(address):
        (entry,) = [e for e in meta["buffers"] if 0 <= address - e["address"] < e["size"]]
        return buffers[entry["array"]].address + address - entry["address"]

    words = arrays["buffer_commands"].view("<u8").tolist()
    for index, word in enumerate(words):
        register, value = word & 0xFFFF, word >> 16 & 0xFFFFFFFF
        if register in ADDRESS_REGISTERS and (register, value) != (0x0010, 0):
            words[index] = word & ~(0xFFFFFFFF << 16) | move(value) << 16
    buffers["buffer_commands"].write(np.array(words, "<u8").tobytes())
    return buffers, move


def replay(meta, arrays):
    """Returns the largest deviation in LSBs, and the simulator's complaints."""
    (output,) = meta["outputs"]
    with complaints() as lines, Device() as device:
        buffers, move = load_buffers(device, meta, arrays)
        # Only `rknpu` reports a job that fails.
        with contextlib.suppress(TimeoutError):
            device.submit(
                [
                    (
                        [(move(task["address"]), task["count"]) for task in job["tasks"]],
                        [buffers[name] for name in job["reads"]],
                        [buffers[name] for name in job["writes"]],
                    )
                    for job in meta["jobs"]
                ]
            )
        data = buffers[output["buffer"]].read()[output["offset"] :]
    actual = (from_surfaces(data, *output["shape"][1:]) ^ 0x80).view(output["dtype"])
    return np.abs(actual.astype(int) - arrays["expected_0"][0]).max(), lines


def main():
    counts = {"pass": [0, 0], "fail": [0, 0]}
    for path in sorted(Path(sys.argv[1]).glob("*.npz")):
        arrays = np.load(path)
        meta = json.loads(bytes(arrays["meta"]))
        lsbs, lines = replay(meta, arrays)
        passes = meta["board"] == "pass"
        as_on_board = (lsbs <= 1 and not lines) if passes else (lsbs > 8 or bool(lines))
        counts[meta["board"]][0] += as_on_board
        counts[meta["board"]][1] += 1
        if not (passes and as_on_board):
            outcome = "; ".join(lines) or f"off by {lsbs}"
            print("as on a board:" if as_on_board else "UNLIKE A BOARD:", path.stem, outcome)
    print("{} of {} are within one LSB".format(*counts["pass"]))
    print("{} of {} that fail on a board are wrong or refused".format(*counts["fail"]))
    return any(total == 0 or good != total for good, total in counts.values())


if __name__ == "__main__":
    sys.exit(main())
