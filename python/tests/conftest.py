# SPDX-License-Identifier: Apache-2.0
import sys
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[2]

# The importer's tests supply the models.
sys.path.append(str(ROOT / "runtime/tflite/import/tests"))


def pytest_addoption(parser):
    parser.addoption("--build", required=True, type=Path, help="a build folder")
    parser.addoption("--installed", action="store_true", help="test the package that pip installed")


@pytest.fixture
def model(request):
    folder = request.config.getoption("--build").resolve() / "runtime/tflite/c_api/tests"
    return lambda name: folder / f"{name}.bin"


def pytest_configure(config):
    if not config.getoption("--installed"):
        sys.path.insert(0, str(config.getoption("--build").resolve() / "python"))
