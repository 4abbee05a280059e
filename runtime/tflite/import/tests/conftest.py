# SPDX-License-Identifier: Apache-2.0
import pytest
from engines import Library


def pytest_addoption(parser):
    parser.addoption("--library", required=True, help="the path of libtensorflowlite_c.so")


@pytest.fixture(scope="session")
def library(request):
    return Library(request.config.getoption("--library"))
