# SPDX-License-Identifier: Apache-2.0
"""Times both runtimes alternately, so that a drift in the machine's speed spares the ratios."""

import contextlib
import json
import re
import statistics
import subprocess
import tempfile
import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path

from linnet._paths import bench_path
from linnet.race.runtimes import Arrays, Job, Runtime, module_of

TRIAL_SECONDS = 0.03
# The other side's workers spin for a while before they sleep.
PAUSE_SECONDS = 0.05

Trial = Callable[[], float]


@dataclass(frozen=True)
class Comparison:
    """The medians of two sides' trials, and the median of each round's theirs / ours."""

    ours: float
    theirs: float
    ratio: float


def time_alternately(job: Job, rounds: int, ours: Trial, theirs: Trial) -> Comparison:
    seconds: tuple[list[float], list[float]] = [], []
    sides = list(zip((ours, theirs), seconds, strict=True))
    for _ in range(rounds):
        for trial, results in sides:
            time.sleep(PAUSE_SECONDS if job.threads > 1 else 0)
            results.append(trial())
        sides.reverse()
    ratio = statistics.median(b / a for a, b in zip(*seconds, strict=True))
    return Comparison(statistics.median(seconds[0]), statistics.median(seconds[1]), ratio)


def median_seconds(work: Callable[[], object]) -> float:
    times: list[float] = []
    end = time.perf_counter() + TRIAL_SECONDS
    while (start := time.perf_counter()) < end or not times:
        work()
        times.append(time.perf_counter() - start)
    return statistics.median(times)


def inference_trial(job: Job, runtime: Runtime, inputs: Arrays) -> Trial:
    interpreter = job.load(runtime, inputs)
    ports = [port["index"] for port in interpreter.get_input_details()]
    interpreter.invoke()

    def trial() -> float:
        # LiteRT may reuse an input's memory during a run.
        for port, values in zip(ports, inputs, strict=True):
            interpreter.set_tensor(port, values)
        return median_seconds(interpreter.invoke)

    return trial


def time_inference(job: Job, rounds: int) -> Comparison:
    inputs = job.inputs()
    ours, theirs = inference_trial(job, "linnet", inputs), inference_trial(job, "litert", inputs)
    return time_alternately(job, rounds, ours, theirs)


def status_mib(field: str) -> float:
    return int(re.findall(rf"{field}:\s*(\d+)", Path("/proc/self/status").read_text())[0]) / 1024


def measure_start(job: Job, runtime: Runtime, inputs: Arrays) -> tuple[float, float]:
    """Seconds to the first result, and the MiB that peak memory rises by. Needs a fresh process."""
    module_of(runtime)
    Path("/proc/self/clear_refs").write_text("5")  # Resets the peak.
    before, start = status_mib("VmRSS"), time.perf_counter()
    interpreter = job.load(runtime, inputs)
    interpreter.invoke()
    return time.perf_counter() - start, status_mib("VmHWM") - before


def bench_seconds(job: Job, flags: Sequence[str]) -> float:
    with tempfile.NamedTemporaryFile() as report:
        command = [bench_path(), f"--graph={job.model}", f"--num_threads={job.threads}", *flags]
        command += [f"--min_secs={TRIAL_SECONDS}", "--num_runs=5", "--warmup_min_secs=0.01"]
        subprocess.run([*command, f"--json={report.name}"], check=True, stdout=subprocess.DEVNULL)
        return float(json.load(report)["trials"][0]["latency_us"]["p50"]) / 1e6


def time_interfaces(job: Job, rounds: int) -> dict[str, float]:
    """The time through each other front end, relative to that of the C library in nn-bench."""
    inputs = job.inputs()
    ports = job.load("linnet", inputs).get_input_details()
    with tempfile.TemporaryDirectory() as folder:
        files = []
        for index, (port, values) in enumerate(zip(ports, inputs, strict=True)):
            values.tofile(f"{folder}/{index}")
            files.append(f"{port['name'].replace(':', '::')}:{folder}/{index}")
        flags = [f"--input_layer_value_files={','.join(files)}"]
        trials: dict[str, Trial] = {
            "Python": inference_trial(job, "linnet", inputs),
            "delegate": inference_trial(job, "delegate", inputs),
            "NNAPI": partial(bench_seconds, job, [*flags, "--use_nnapi=true"]),
        }
        ratios = {}
        for name, trial in trials.items():
            # NNAPI cannot express every model, nor nn-bench's flags every input.
            with contextlib.suppress(subprocess.CalledProcessError):
                ratios[name] = time_alternately(
                    job, rounds, partial(bench_seconds, job, flags), trial
                ).ratio
        return ratios
