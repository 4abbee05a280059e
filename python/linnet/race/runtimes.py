# SPDX-License-Identifier: Apache-2.0
"""Loads a model in either runtime, through the same Python interface, and gives it inputs."""

import importlib
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Literal

import numpy as np
from numpy.typing import NDArray

import linnet

Runtime = Literal["linnet", "litert", "delegate"]  # The last is LiteRT with Linnet's delegate.
Arrays = list[NDArray[Any]]


def module_of(runtime: Runtime) -> Any:
    name = "linnet.interpreter" if runtime == "linnet" else "ai_edge_litert.interpreter"
    return importlib.import_module(name)


def random_input(details: Mapping[str, Any], random: np.random.Generator) -> Any:
    dtype, shape = np.dtype(details["dtype"]), details["shape"]
    if dtype.kind in "SO":
        return random.choice([b"the", b"quick", b"fox"], shape)
    if dtype.kind in "fc":
        return random.random(shape).astype(dtype)
    if dtype.kind in "iu" and (dtype.itemsize == 1 or details["quantization"][0] != 0):
        return random.integers(np.iinfo(dtype).min, np.iinfo(dtype).max, shape, dtype, True)
    # Other integers are often indices or sizes, for which only small values are safe.
    return np.ones(shape, dtype)


@dataclass(frozen=True)
class Job:
    model: Path
    threads: int

    def inputs(self) -> Arrays:
        """Those of NAME.npz beside NAME.tflite, or else seeded random ones."""
        wanted = linnet.Interpreter(str(self.model)).get_input_details()
        given = self.model.with_suffix(".npz")
        if not given.exists():
            random = np.random.default_rng(0)
            return [random_input(details, random) for details in wanted]
        with np.load(given) as arrays:
            names = [f"input_{i}" for i in range(len(wanted))]
            if missing := [name for name in names if name not in arrays]:
                raise ValueError(f"{given} has no array {missing[0]}")
            return [arrays[name] for name in names]

    def load(self, runtime: Runtime, inputs: Arrays, kernels: str = "AUTO") -> Any:
        """An interpreter that is ready to invoke."""
        api = module_of(runtime)
        delegates = [api.load_delegate(linnet.delegate_path())] if runtime == "delegate" else None
        interpreter = api.Interpreter(
            str(self.model),
            num_threads=self.threads,
            experimental_delegates=delegates,
            experimental_op_resolver_type=api.OpResolverType[kernels],
        )
        ports = interpreter.get_input_details()
        for port, values in zip(ports, inputs, strict=True):
            if tuple(port["shape"]) != values.shape:
                interpreter.resize_tensor_input(port["index"], values.shape)
        interpreter.allocate_tensors()
        for port, values in zip(ports, inputs, strict=True):
            interpreter.set_tensor(port["index"], values)
        return interpreter

    def first_outputs(self, runtime: Runtime, inputs: Arrays, kernels: str = "AUTO") -> Arrays:
        interpreter = self.load(runtime, inputs, kernels)
        interpreter.invoke()
        ports = interpreter.get_output_details()
        return [np.asarray(interpreter.get_tensor(port["index"])) for port in ports]
