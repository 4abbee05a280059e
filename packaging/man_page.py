#!/usr/bin/env python3
# SPDX-License-Identifier: Apache-2.0
"""Print a page of the manual as a man page."""

import argparse
import re
import subprocess
from pathlib import Path


def table_as_list(table: re.Match[str]) -> str:
    """A terminal is too narrow for the tables, so each row becomes a term and its definition."""
    heading, _, *rows = (
        [cell.strip() for cell in re.split(r"(?<!\\)\|", line)[1:-1]]
        for line in table[0].splitlines()
    )
    entries = [] if heading[1] else [f"## {heading[0]}"]
    for term, *cells in rows:
        if len(cells) > 1:
            cells = [f"{name}: {cell}" for name, cell in zip(heading[1:], cells, strict=True)]
        entries.append(f"{term}\n: " + "  \n".join(cells))
    return "\n\n".join(entries) + "\n"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("lowdown")
    parser.add_argument("markdown", type=Path)
    parser.add_argument("page", help="such as nn-bench.1")
    parser.add_argument("summary")
    parser.add_argument("version")
    args = parser.parse_args()
    name, section = args.page.split(".")

    _, text = args.markdown.read_text(encoding="utf-8").split("\n", 1)
    text = re.sub(r"(?m)^## (.*)", lambda heading: f"# {heading[1].upper()}", text)
    text = re.sub(r"(?m)(^\|.*\n)+", table_as_list, text)
    text = re.sub(r"\[([^]]*)\]\([^)]*\)", r"\1", text)
    text = f"# NAME\n\n{name} - {args.summary}\n\n# DESCRIPTION\n{text}"
    metadata = [
        f"-Mtitle={name.upper()}",
        f"-Msection={section}",
        f"-Msource=Linnet {args.version}",
    ]
    command = [args.lowdown, "-s", "-Tman", "--out-no-smarty", *metadata]
    subprocess.run(command, input=text.encode(), check=True)


if __name__ == "__main__":
    main()
