# SPDX-License-Identifier: Apache-2.0
"""Runs the single layers behind recorded jobs, of either NPU, on the RK3588 and checks the results.

nn-sim rk3588 python3 recorded_layers.py LIBTENSORFLOWLITE_C RECORDINGS
"""

import json
import sys
import tempfile
from pathlib import Path

import numpy as np

sys.path.append(str(Path(__file__).parents[2] / "tests"))
import models
from interpreter import Host
from sweep import refusal

DEVICE = "linnet-rk3588"
ACTIVATIONS = {"NONE": 0, "RELU": 1, "RELU6": 3}
OPTIONS = {
    "ADD": "Add", "AVERAGE_POOL_2D": "Pool", "CONCATENATION": "Concatenation", "CONV_2D": "Conv",
    "DEPTHWISE_CONV_2D": "DepthwiseConv", "MAX_POOL_2D": "Pool",
    "RESIZE_NEAREST_NEIGHBOR": "ResizeNearestNeighbor", "STRIDED_SLICE": "StridedSlice",
}  # fmt: skip
EXACT = ["CONCATENATION", "MAX_POOL_2D", "RESIZE_NEAREST_NEIGHBOR", "STRIDED_SLICE"]


def options_of(layer):
    options = {k: layer[k] for k in ("axis", "align_corners", "half_pixel_centers") if k in layer}
    options |= {f"{name}_mask": mask for name, mask in layer.get("masks", {}).items() if mask}
    if activation := ACTIVATIONS[layer.get("activation", "NONE")]:
        options["activation"] = activation
    if "stride" in layer:
        options["padding"] = getattr(models, layer["padding"])
        options["stride_height"], options["stride_width"] = layer["stride"]
    if "POOL" in layer["op"]:
        options["filter_height"], options["filter_width"] = layer["kernel"]
    return options | ({"depth_multiplier": 1} if layer["op"] == "DEPTHWISE_CONV_2D" else {})


def model_of(layer, arrays):
    def tensor(form, value=None, axis=0):
        scale = np.float32(form["scale"])
        axis = axis if len(scale) > 1 else 0
        return models.Tensor(
            form["dtype"], form["shape"], scale, form["zero_point"][0], value, axis
        )

    model = models.Model(None, layer["output"]["dtype"])
    model.inputs = [tensor(form) for form in layer["inputs"]]
    constants = [model.integers(values) for values in layer.get("constants", [])]
    if "weights" in layer:
        axis = 3 if layer["op"] == "DEPTHWISE_CONV_2D" else 0
        constants = [
            tensor(layer["weights"], arrays["weights"], axis),
            tensor(layer["bias"], arrays["bias"]),
        ]
    op = layer["op"]
    model.add(
        op, model.inputs + constants, tensor(layer["output"]), OPTIONS[op], **options_of(layer)
    )
    return model


def run(host, layer, arrays, **settings):
    """Returns a list of the problems. The NPU must take all but a sum that broadcasts an input."""
    model = model_of(layer, arrays)
    inputs = [arrays[f"input_{index}"] for index in range(len(model.inputs))]
    settings["LINNET_DEVICES"] = f"{DEVICE},nnapi-reference"
    with tempfile.TemporaryDirectory() as folder:
        (path,) = models.write([model], folder)
        (actual,), reports = host.run(path, inputs, model.outputs, **settings)
    lsbs = np.abs(actual.astype(int) - arrays["expected_0"]).max()
    problems = [f"off by {lsbs} LSBs"] if lsbs > (layer["op"] not in EXACT) else []
    broadcasts = layer["op"] == "ADD" and inputs[0].shape != inputs[1].shape
    reason = refusal(reports, DEVICE)
    if reason != ("it broadcasts only constants" if broadcasts else None):
        problems.append(f"the refusal is: {reason}")
    return problems


def check_all(folder, check):
    """Calls check(meta, arrays) for each single layer, and prints the problems that it returns."""
    results = []
    for recording in sorted(Path(folder).glob("*.npz")):
        arrays = np.load(recording)
        meta = json.loads(bytes(arrays["meta"]))
        if "layer" not in meta:
            continue
        problems = check(meta, arrays)
        for problem in problems:
            print(f"FAILED: {recording.stem}: {problem}")
        results.append(not problems)
    print(f"{sum(results)} of {len(results)} layers pass")
    return 0 if results and all(results) else 1


if __name__ == "__main__":
    HOST = Host(sys.argv[1])
    sys.exit(check_all(sys.argv[2], lambda meta, arrays: run(HOST, meta["layer"], arrays)))
