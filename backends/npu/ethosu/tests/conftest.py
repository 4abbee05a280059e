# SPDX-License-Identifier: Apache-2.0
from pathlib import Path

import pytest


def pytest_addoption(parser):
    parser.addoption("--library", required=True, help="the path of libtensorflowlite_c.so")
    parser.addoption("--models", help="the folder of published models, beside npu/")


@pytest.fixture
def published(request):
    if request.config.getoption("--models") is None:
        pytest.skip("it needs --models")
    return Path(request.config.getoption("--models"))
