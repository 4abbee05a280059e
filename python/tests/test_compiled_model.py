# SPDX-License-Identifier: Apache-2.0
"""CompiledModel behaves as LiteRT's does, which runs each scenario too."""

import inspect

import numpy as np
import pytest
from ai_edge_litert import compiled_model as litert
from linnet import compiled_model as ours


def test_has_litert_s_methods_and_parameters():
    for name in ("CompiledModel", "TensorBuffer"):
        for method, theirs in inspect.getmembers(getattr(litert, name), inspect.isroutine):
            if not method.startswith("_"):
                found = inspect.signature(getattr(getattr(ours, name), method))
                assert list(found.parameters) == list(inspect.signature(theirs).parameters)


def run(compiled, values, signature=0):
    inputs = compiled.create_input_buffers(signature)
    (output,) = compiled.create_output_buffers(signature)
    inputs[0].write(np.float32(values))
    compiled.run_by_index(signature, inputs, [output])
    return output.get_tensor_details(), output.read(np.size(values), np.float32).tolist()


def described(api, model):
    results = []
    for name in "sixfold", "signatures", "requantize":
        compiled = api.CompiledModel.from_buffer(model(name).read_bytes())
        key = compiled.get_signature_by_index(0)["key"]
        results += [
            compiled.get_signature_list(),
            compiled.get_signature_index("other"),
            compiled.get_input_tensor_details(key),
            compiled.get_output_tensor_details(key),
            compiled.get_output_buffer_requirements(0),
        ]
    return results


def resized(api, model):
    options = litert.Options(cpu_options=litert.CpuOptions(num_threads=2))
    with api.CompiledModel.from_file(str(model("sixfold")), options=options) as compiled:
        results = [run(compiled, [1, 2, 3, 4])]
        for shape in [2, 4], [3]:
            compiled.resize_input_tensor(0, shape, strict=False)
            results.append(run(compiled, np.arange(np.prod(shape))))
        return results


def taking_turns(api, model):
    compiled = api.CompiledModel.from_file(str(model("sixfold")))
    (a,), (b,) = compiled.create_input_buffers(0), compiled.create_output_buffers(0)
    a.write(np.float32([1, 2, 3, 4]))
    for source, target in (a, b), (b, a), (a, a):
        compiled.run_by_index(0, [source], [target])
    return a.read(4, np.float32).tolist(), b.read(4, np.float32).tolist()


def with_variables(api, model):
    compiled = api.CompiledModel.from_file(str(model("signatures")))
    return [run(compiled, [5], compiled.get_signature_index(key)) for key in ("store", "offset")]


@pytest.mark.parametrize("scenario", [described, resized, taking_turns, with_variables])
def test_gives_litert_s_results(scenario, model):
    assert scenario(ours, model) == scenario(litert, model)


MISTAKES = {
    "16 bytes, not 36": lambda _, it: it.create_input_buffers(0)[0].write(np.ones(9, "f4")),
    "no signature 3": lambda _, it: it.create_input_buffers(3),
    "does not fit \\[1, 4\\]": lambda _, it: it.resize_input_tensor(0, [2, 4]),
    "takes": lambda _, it: it.run_by_index(0, [], it.create_output_buffers(0)),
    "shape \\(2,\\) does not fit": lambda api, it: it.run_by_index(
        0, [api.TensorBuffer.create_from_host_memory(np.ones(2, "f4"))], it.create_output_buffers(0)
    ),
    "absent": lambda api, _: api.CompiledModel.from_file("absent.tflite"),
}


@pytest.mark.parametrize("cause", MISTAKES)
def test_raises_litert_s_exception_and_names_the_cause(cause, model):
    with pytest.raises(RuntimeError):
        MISTAKES[cause](litert, litert.CompiledModel.from_file(str(model("sixfold"))))
    with pytest.raises(RuntimeError, match=cause):
        MISTAKES[cause](ours, ours.CompiledModel.from_file(model("sixfold")))
