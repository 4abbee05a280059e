# SPDX-License-Identifier: Apache-2.0
import json
import sys
from pathlib import Path

import pytest
from ai_edge_litert.interpreter import load_delegate

# The importer's tests supply the models.
sys.path.append(str(Path(__file__).parents[2] / "import" / "tests"))


def pytest_addoption(parser):
    parser.addoption("--delegate", required=True, help="the path of liblinnet_delegate.so")


class Plugin:
    def __init__(self, path, report):
        self.path, self.report = str(Path(path).resolve()), report

    def load(self, **options):
        return load_delegate(self.path, {"report": self.report, **options})

    def reports(self):
        lines = self.report.read_text().splitlines() if self.report.exists() else []
        return [json.loads(line) for line in lines]

    def compilations(self):
        """The host's nodes in each line of the report."""
        return [
            sorted(node for part in report["partitions"] for node in part["operations"])
            for report in self.reports()
        ]


@pytest.fixture
def plugin(request, tmp_path):
    return Plugin(request.config.getoption("--delegate"), tmp_path / "report.jsonl")
