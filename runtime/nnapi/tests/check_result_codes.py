#!/usr/bin/python3
# SPDX-License-Identifier: Apache-2.0
"""Check that the tests beside this file cover every row of a record of Android's result codes."""

import argparse
import csv
import re
import sys
from collections import defaultdict
from pathlib import Path

ROW = re.compile(r"\b(AS|UNLIKE)_ANDROID\((\w+),\s*(?:[A-Z_]+,\s*)?(\w+)\(")
MOST_DIFFERENCES = 5


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("record", type=Path, help="a TSV file with the columns call and result")
    record: Path = parser.parse_args().record

    recorded: defaultdict[str, list[str]] = defaultdict(list)
    for row in csv.DictReader(record.read_text().splitlines(), delimiter="\t"):
        recorded[row["call"]].append(row["result"])

    tested: defaultdict[str, list[str]] = defaultdict(list)
    differences = 0
    for test in sorted(Path(__file__).parent.glob("*_test.cc")):
        for kind, code, function in ROW.findall(test.read_text()):
            tested[f"ANeuralNetworks{function}"].append(f"ANEURALNETWORKS_{code}")
            differences += kind == "UNLIKE"

    wrong = [name for name in sorted({*recorded, *tested}) if recorded[name] != tested[name]]
    for name in wrong:
        print(f"{name}: recorded {recorded[name]}, tested {tested[name]}")
    print(f"{sum(map(len, tested.values()))} rows tested, {differences} unlike Android")
    return 1 if wrong or differences > MOST_DIFFERENCES else 0


if __name__ == "__main__":
    sys.exit(main())
