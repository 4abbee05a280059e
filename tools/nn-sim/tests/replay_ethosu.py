# SPDX-License-Identifier: Apache-2.0
"""Replays other compilers' jobs through the ioctls: nn-sim ethos-u65 python3 THIS FOLDER."""

import json
import sys
from pathlib import Path

import numpy as np
from device import EthosU


def deviation(recording, meta):
    regions = {entry["array"]: entry for entry in meta["regions"]}
    contents = {
        entry["region"]: recording[name].tobytes().ljust(entry["size"], b"\0")
        for name, entry in regions.items()
    }
    with EthosU() as npu:
        views = npu.run(recording["commands"].tobytes(), contents, meta["sram_size"])
    worst = 0
    for index, output in enumerate(meta["outputs"]):
        expected = recording[f"expected_{index}"].ravel()
        memory = views[regions[output["buffer"]]["region"]]
        actual = np.frombuffer(memory, output["dtype"], expected.size, output["offset"])
        worst = max(worst, np.abs(actual.astype(int) - expected).max())
    return worst


def main(folder):
    paths = sorted(Path(folder).glob("*.npz"))
    passed = exact = 0
    for path in paths:
        recording = np.load(path)
        meta = json.loads(recording["meta"].tobytes())
        try:
            lsbs = deviation(recording, meta)
        except OSError as error:
            print(f"{path.name}: {error}", flush=True)
            continue
        exact += lsbs == 0
        if lsbs <= meta["tolerance"]:
            passed += 1
        else:
            print(f"{path.name}: {lsbs} LSBs off; {meta['tolerance']} allowed", flush=True)
    print(f"{passed} of {len(paths)} recordings are within their tolerance, and {exact} exact")
    return 0 if paths and passed == len(paths) else 1


if __name__ == "__main__":
    sys.exit(main(*sys.argv[1:]))
