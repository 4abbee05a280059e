# SPDX-License-Identifier: Apache-2.0
"""The results of a race, as a table with bars, as JSON, and as a chart."""

import json
import statistics
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Any

from linnet.race.timing import Comparison

BAR_WIDTH = 24


@dataclass(frozen=True)
class Result:
    name: str
    inference: Comparison
    start: Comparison
    memory_mib: tuple[float, float]
    interfaces: dict[str, float]


@dataclass
class Race:
    processor: str
    threads: int
    peer: str
    results: list[Result] = field(default_factory=list)
    # By model: why it is wrong or was not timed, and why it could not be downloaded.
    failures: dict[str, str] = field(default_factory=dict)
    skipped: dict[str, str] = field(default_factory=dict)

    @property
    def title(self) -> str:
        threads = "1 thread" if self.threads == 1 else f"{self.threads} threads"
        return f"Linnet against {self.peer}, on {threads} of {self.processor}"

    @property
    def speed_ups(self) -> list[float]:
        return [result.inference.ratio for result in self.results]


def printable(text: str) -> str:
    return "".join(c if c.isprintable() else repr(c)[1:-1] for c in text)


def print_table(race: Race) -> None:
    width = max(len(printable(result.name)) for result in race.results) + 2
    width = max(width, len("geometric mean"))
    longest = max(1.0, *race.speed_ups)
    print(race.title)
    print(
        f"{'':{width}}{'ms':>10}{'LiteRT':>10}{'MiB':>8}{'LiteRT':>8}{'start':>8}{'speed-up':>10}"
    )
    for result in race.results:
        time, (ours, theirs) = result.inference, result.memory_mib
        print(
            f"{printable(result.name):{width}}{time.ours * 1e3:10.3f}{time.theirs * 1e3:10.3f}"
            f"{ours:8.1f}{theirs:8.1f}{result.start.ratio:7.2f}x{time.ratio:9.2f}x",
            "#" * round(BAR_WIDTH * time.ratio / longest),
        )
    start = statistics.geometric_mean(result.start.ratio for result in race.results)
    speed_up = statistics.geometric_mean(race.speed_ups)
    print(f"{'geometric mean':{width + 36}}{start:7.2f}x{speed_up:9.2f}x")
    for result in race.results:
        if result.interfaces:
            ratios = ", ".join(f"{name} {ratio:.3f}" for name, ratio in result.interfaces.items())
            print(f"{printable(result.name)}, time over the C library's: {ratios}")


def write_json(race: Race, path: Path) -> None:
    path.write_text(json.dumps(asdict(race), indent=2) + "\n")


def write_chart(race: Race, path: Path) -> None:
    """The file's suffix chooses its format."""
    import matplotlib
    from matplotlib.figure import Figure

    results = sorted(race.results, key=lambda result: result.inference.ratio)
    style: Any = {"text.parse_math": False, "svg.fonttype": "none", "svg.hashsalt": "linnet"}
    with matplotlib.rc_context(style):
        figure = Figure((7.5, 1.3 + 0.3 * len(results)), layout="constrained")
        axes = figure.subplots()
        bars = axes.barh(
            range(len(results)),
            [result.inference.ratio for result in results],
            tick_label=[printable(result.name) for result in results],
            color="#b5533c",
        )
        axes.bar_label(bars, fmt="%.2fx", padding=3)
        axes.axvline(1, color="black", linewidth=1)
        axes.margins(x=0.1)
        axes.spines[["top", "right"]].set_visible(False)
        mean = statistics.geometric_mean(race.speed_ups)
        axes.set_xlabel(f"LiteRT's time over Linnet's; the geometric mean is {mean:.2f}")
        figure.suptitle(race.title, fontsize="medium")
        figure.savefig(path)
