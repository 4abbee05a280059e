# SPDX-License-Identifier: Apache-2.0
"""Compiles the layers behind Mesa's recorded jobs, and compares the results with TFLite's."""

import json
import sys
from pathlib import Path

import numpy as np

sys.path += [str(Path(__file__).parents[2] / folder) for folder in ("tests", "rocket/tests")]
import models
from interpreter import Host
from recorded_layers import model_of
from sweep import refusal

DEVICE = "linnet-ethos-u65"


def test_each_layer_runs_on_the_npu_and_is_exact(request, published, tmp_path):
    host = Host(request.config.getoption("--library"))
    paths = sorted(published.glob("../npu/ethosu/mesa_*.npz"))
    assert paths
    for recording in paths:
        arrays = np.load(recording)
        model = model_of(json.loads(bytes(arrays["meta"]))["layer"], arrays)
        inputs = [arrays[f"input_{index}"] for index in range(len(model.inputs))]
        (folder := tmp_path / recording.stem).mkdir()
        (path,) = models.write([model], folder)
        devices = f"{DEVICE},nnapi-reference"
        (actual,), reports = host.run(path, inputs, model.outputs, LINNET_DEVICES=devices)
        assert refusal(reports, DEVICE) is None, recording.stem
        np.testing.assert_array_equal(actual, arrays["expected_0"], recording.stem)
