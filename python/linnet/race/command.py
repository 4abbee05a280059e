# SPDX-License-Identifier: Apache-2.0
"""Check that Linnet's results agree with LiteRT's, and time the two alternately.

Inputs are input_0, input_1... of NAME.npz beside NAME.tflite, or else seeded random values.
"""

import argparse
import importlib.metadata
import importlib.util
import multiprocessing
import os
import re
import statistics
import subprocess
import sys
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path
from typing import Any, TypeVar

import linnet
from linnet.race import agreement, report, standard_set, timing
from linnet.race.runtimes import Job, module_of

T = TypeVar("T")
FRESH_STARTS = 3


def silence() -> None:
    """LiteRT logs each delegate that it creates. Errors arrive as exceptions."""
    os.dup2(os.open(os.devnull, os.O_WRONLY), 2)


def in_fresh_process(function: Callable[..., T], *arguments: Any) -> T:
    """Calls a function in a new process, so that a crash on one model does not end the race."""
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn"), silence) as process:
        return process.submit(function, *arguments).result()


def measure(job: Job, name: str, arguments: argparse.Namespace) -> report.Result:
    if disagreement := in_fresh_process(agreement.check, job):
        raise ValueError(disagreement)
    inference = in_fresh_process(timing.time_inference, job, arguments.rounds)
    inputs = in_fresh_process(job.inputs)
    starts = [
        [in_fresh_process(timing.measure_start, job, side, inputs) for side in ("linnet", "litert")]
        for _ in range(FRESH_STARTS)
    ]
    (seconds, mib), (peer_seconds, peer_mib) = (
        map(statistics.median, zip(*side, strict=True)) for side in zip(*starts, strict=True)
    )
    interfaces = {}
    if arguments.interfaces:
        interfaces = in_fresh_process(timing.time_interfaces, job, arguments.rounds)
    start = timing.Comparison(seconds, peer_seconds, peer_seconds / seconds)
    return report.Result(name, inference, start, (mib, peer_mib), interfaces)


def processor_name() -> str:
    listing = subprocess.check_output(["lscpu"], env={**os.environ, "LC_ALL": "C"}, text=True)
    return " and ".join(re.findall(r"^\s*Model name:\s*(.+)$", listing, re.MULTILINE))


def positive(text: str) -> int:
    if int(text) < 1:
        raise ValueError
    return int(text)


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser("linnet-race", description=__doc__)
    add = parser.add_argument
    add("models", type=Path, nargs="*", metavar="FILE.tflite", help="by default, ten public models")
    add("--threads", type=positive, default=1)
    add("--rounds", type=positive, default=21, help="how many times each side is timed")
    add("--interfaces", action="store_true", help="also time Python, the delegate and NNAPI")
    add("--chart", type=Path, metavar="FILE", help="draw the speed-ups, as .svg, .png or .pdf")
    add("--json", type=Path, metavar="FILE", help="write all figures")
    add("--processor", metavar="NAME", help="what to call this processor")
    arguments = parser.parse_args()
    needed = ["ai_edge_litert", "tqdm", *(["matplotlib"] if arguments.chart else [])]
    if missing := [name for name in needed if importlib.util.find_spec(name) is None]:
        parser.error(f"{missing[0]} is missing: pip install 'linnet-runtime[race]'")
    if module_of("litert").Interpreter is linnet.Interpreter:
        parser.error("Linnet has taken LiteRT's place here; run this without linnet-run")
    if arguments.chart and arguments.chart.suffix.lower() not in (".svg", ".png", ".pdf"):
        parser.error(f"{arguments.chart} is no .svg, .png or .pdf")
    for output in filter(None, (arguments.chart, arguments.json)):
        if not output.parent.is_dir():
            parser.error(f"there is no folder {output.parent}")
    return arguments


def find_models(arguments: argparse.Namespace, race: report.Race) -> dict[str, Path]:
    from tqdm import tqdm

    if arguments.models:
        stems = [path.stem for path in arguments.models]
        return {p.stem if stems.count(p.stem) == 1 else str(p): p for p in arguments.models}
    found = {}
    for model in tqdm(standard_set.STANDARD_SET, "Downloading", leave=False, disable=None):
        path = standard_set.cache_folder() / f"{model.name}.tflite"
        try:
            standard_set.download(model.url, model.sha256, path)
            found[model.name] = path
        except (OSError, ValueError) as error:
            race.skipped[model.name] = str(error)
    return found


def main() -> int:
    arguments = parse_arguments()
    from tqdm import tqdm

    peer = f"LiteRT {importlib.metadata.version('ai-edge-litert')}"
    race = report.Race(arguments.processor or processor_name(), arguments.threads, peer)
    # NumPy's own threads would compete with those that are timed.
    os.environ["OPENBLAS_NUM_THREADS"] = "1"
    progress = tqdm(find_models(arguments, race).items(), unit="model", leave=False, disable=None)
    for name, path in progress:
        progress.set_description(report.printable(name))
        try:
            race.results.append(measure(Job(path, arguments.threads), name, arguments))
        except (OSError, RuntimeError, ValueError) as error:
            race.failures[name] = str(error)
    if race.results:
        report.print_table(race)
    for outcome, reasons in ("skipped", race.skipped), ("failed", race.failures):
        for name, reason in reasons.items():
            print(report.printable(f"{name}: {outcome}: {reason}"), file=sys.stderr)
    if arguments.json:
        report.write_json(race, arguments.json)
    if arguments.chart and race.results:
        report.write_chart(race, arguments.chart)
    return 1 if race.failures or not race.results else 0
