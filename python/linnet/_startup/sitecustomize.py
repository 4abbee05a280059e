# SPDX-License-Identifier: Apache-2.0
"""`linnet-run` puts this folder on PYTHONPATH, so that Python runs this file as it starts."""

import importlib
import importlib.util
import os
import sys


def _redirect(folder: str) -> None:
    path = os.path.join(os.path.dirname(folder), "_redirect.py")
    spec = importlib.util.spec_from_file_location("linnet._redirect", path)
    assert spec and spec.loader
    module = importlib.util.module_from_spec(spec)
    spec.loader.exec_module(module)
    module.redirect_imports()


def _run_the_one_that_this_hides() -> None:
    this = sys.modules.pop(__name__)
    if importlib.util.find_spec(__name__):
        importlib.import_module(__name__)
    else:
        sys.modules[__name__] = this


_folder = os.path.dirname(__file__)
sys.path[:] = [entry for entry in sys.path if entry != _folder]
if sys.version_info >= (3, 10):  # noqa: UP036, since any Python may run this
    _redirect(_folder)
_run_the_one_that_this_hides()
