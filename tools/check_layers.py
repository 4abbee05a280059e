# SPDX-License-Identifier: Apache-2.0
"""Check that each folder includes only those above it in the table of docs/architecture.md."""

import re
import sys
from collections.abc import Iterator
from pathlib import Path, PurePosixPath

ROOT = Path(__file__).resolve().parents[1]
FRONT_ENDS = ("runtime/nnapi/", "runtime/tflite/")


def read_layers(page: str) -> dict[str, int]:
    """Maps each folder to its row in the table."""
    section = page.split("## Folders")[1].split("\n## ")[0]
    cells = re.findall(r"(?m)^\| (`.*?) \|", section)
    return {
        folder.rstrip("/") + "/": row
        for row, cell in enumerate(cells)
        for folder in re.findall(r"`(.+?)`", cell)
    }


def layer_of(path: str, layers: dict[str, int]) -> str | None:
    return max((folder for folder in layers if path.startswith(folder)), key=len, default=None)


def includes(path: str) -> Iterator[tuple[int, str]]:
    """Each included file of ours, generated ones too, with its line's number."""
    for number, line in enumerate((ROOT / path).read_text(encoding="utf-8").splitlines(), 1):
        if not (found := re.match(r'\s*#\s*include\s*["<](.+)[">]', line)):
            continue
        for folder in (PurePosixPath(path).parent, "include", "."):
            target = (ROOT / folder / found[1]).resolve()
            if target.is_file() or (folder == "." and "_generated" in target.name):
                yield number, str(target.relative_to(ROOT))
                break


def faults(path: str, layers: dict[str, int]) -> Iterator[str]:
    if (own := layer_of(path, layers)) is None:
        yield f"{path}: its folder is not in the table"
        return
    # A backend's tests may drive it through a front end.
    is_backend = path.startswith("backends/") and "/tests/" not in path
    for number, target in includes(path):
        other = layer_of(target, layers)
        if other is None or other == own:
            continue
        if layers[other] >= layers[own]:
            yield f"{path}:{number}: {other} is not above {own}"
        elif is_backend and target.startswith(FRONT_ENDS):
            yield f"{path}:{number}: a backend must not know a front end"


def main() -> int:
    layers = read_layers((ROOT / "docs/architecture.md").read_text(encoding="utf-8"))
    found = [
        f"{folder} is in the table, but gone" for folder in layers if not (ROOT / folder).exists()
    ]
    found += [fault for path in sys.argv[1:] for fault in faults(path, layers)]
    for fault in found:
        print(f"{fault} (docs/architecture.md)")
    return 1 if found else 0


if __name__ == "__main__":
    sys.exit(main())
