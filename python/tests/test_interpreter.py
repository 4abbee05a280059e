# SPDX-License-Identifier: Apache-2.0
"""The package behaves as LiteRT's interpreter does, which runs each scenario too."""

import ctypes
import gc
import inspect
import json
import multiprocessing
import os
import shutil
import subprocess
import sys
import threading
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import cases_elementwise  # noqa: F401
import cases_layers  # noqa: F401
import cases_layout  # noqa: F401
import linnet
import numpy as np
import pytest
from ai_edge_litert import interpreter as litert
from builder import describe, serialize
from case import CASES
from linnet import interpreter as ours

THREE, X, DOUBLED, Y = range(4)  # The tensors of the model "sixfold".
ROW = np.array([[1, 2, 3, 4]], np.float32)


def ready(path, api=ours, **options):
    interpreter = api.Interpreter(path, **options)
    interpreter.allocate_tensors()
    return interpreter


def run(interpreter, *inputs):
    for details, value in zip(interpreter.get_input_details(), inputs, strict=True):
        interpreter.set_tensor(details["index"], value)
    interpreter.invoke()
    return [interpreter.get_tensor(each["index"]) for each in interpreter.get_output_details()]


def plain(value):
    """Equal only for values of the same types, shapes and order."""
    if isinstance(value, np.ndarray | np.generic):
        return type(value), value.dtype, value.shape, value.tolist()
    if isinstance(value, dict):
        return [(key, plain(each)) for key, each in value.items()]
    if isinstance(value, list | tuple):
        return type(value), [plain(each) for each in value]
    return type(value), value


def test_has_litert_s_methods_and_parameters():
    for name in ("Interpreter", "SignatureRunner"):
        for method, theirs in inspect.getmembers(getattr(litert, name), inspect.isfunction):
            if not method.startswith("_") or (name, method) == ("Interpreter", "__init__"):
                found = inspect.signature(getattr(getattr(ours, name), method))
                assert list(found.parameters) == list(inspect.signature(theirs).parameters)


def tensors_of(case):
    return [tensor for op in case.graphs[0].ops for tensor in op.inputs + op.outputs if tensor]


# One case for each combination of types. NumPy has no bfloat16.
KINDS = {
    case.label.partition("-")[2] + "-blockwise" * any(t.blocks for t in tensors_of(case)): case
    for case in CASES
    if not case.expected and all(tensor.type != "bf16" for tensor in tensors_of(case))
}


@pytest.mark.parametrize("kinds", KINDS)
def test_describes_tensors(kinds):
    content = serialize(describe(KINDS[kinds].graphs))
    found, expected = (api.Interpreter(model_content=content) for api in (ours, litert))
    for method in ("get_input_details", "get_output_details", "get_tensor_details"):
        assert plain(getattr(found, method)()) == plain(getattr(expected, method)())


def sixfold(api, model):
    interpreter = ready(model("sixfold"), api)
    results = [run(interpreter, ROW), run(interpreter, ROW[:, ::-1]), interpreter.get_tensor(THREE)]
    return results, interpreter.num_subgraphs(), interpreter.get_signature_list()


def resized(api, model):
    interpreter = api.Interpreter(model_content=model("sixfold").read_bytes(), num_threads=2)
    results = []
    for shape in ([3, 5], (2,), np.array([2, 1, 2]), [0, 4]):
        interpreter.resize_tensor_input(np.int32(X), shape)
        interpreter.allocate_tensors()
        results += run(interpreter, np.ones(shape, np.float32)), interpreter.get_output_details()
    return results


def scalar(api, model):
    interpreter = api.Interpreter(str(model("requantize")))
    interpreter.resize_tensor_input(0, [])
    interpreter.allocate_tensors()
    return run(interpreter, np.int8(7))


def in_place(api, model):
    interpreter = ready(model("sixfold"), api)
    x, y = interpreter.tensor(X), interpreter.tensor(Y)
    x()[0] = [4, 3, 2, 1]
    interpreter.invoke()
    return y().copy()


def sized_by_data(api, model):
    interpreter = ready(model("nonzero"), api)
    return [run(interpreter, mask) for mask in ([False, True, False, True], [True] * 4)]


def with_state(api, model):
    interpreter, two = ready(model("running_sum"), api), np.float32([[2]])
    before = [run(interpreter, two) for _ in range(3)]
    interpreter.reset_all_variables()
    return before, run(interpreter, two)


def intermediates(api, model):
    interpreter = api.Interpreter(model("sixfold"), experimental_preserve_all_tensors=True)
    interpreter.resize_tensor_input(X, [2, 4])
    interpreter.allocate_tensors()
    run(interpreter, np.vstack([ROW, -ROW]))
    interpreter.set_tensor(X, np.zeros((2, 4), np.float32))
    return interpreter.get_tensor(DOUBLED), interpreter.get_tensor_details()


def set_state(api, model):
    interpreter, state = ready(model("running_sum"), api), 3
    run(interpreter, np.float32([[2]]))
    before = interpreter.get_tensor(state)
    interpreter.set_tensor(state, np.float32([[10]]))
    return before, run(interpreter, np.float32([[1]]))


def private_methods(api, model):
    interpreter = api.Interpreter(model("signatures"))
    return interpreter._get_ops_details(), sorted(interpreter._get_full_signature_list().items())


def signatures(api, model):
    interpreter = api.Interpreter(model("signatures"))
    store, offset = map(interpreter.get_signature_runner, ("store", "offset"))
    listed = sorted(interpreter.get_signature_list().items())
    del interpreter
    results = store(value=np.float32([5])), offset(values=np.float32([1, 2, 3]))
    return listed, results, offset.get_input_details(), offset.get_output_details()


@pytest.mark.filterwarnings("ignore:.*preserve_all_tensors")
@pytest.mark.parametrize(
    "scenario",
    [
        sixfold,
        resized,
        scalar,
        in_place,
        sized_by_data,
        with_state,
        intermediates,
        set_state,
        private_methods,
        signatures,
    ],
)
def test_gives_litert_s_results(scenario, model):
    assert plain(scenario(ours, model)) == plain(scenario(litert, model))


def invoke_with_view(api, model):
    interpreter = ready(model("sixfold"), api)
    held = interpreter.tensor(X)()[0, 1:]
    interpreter.invoke()
    return held


def misname_input(api, model):
    api.Interpreter(model("signatures")).get_signature_runner("store")(other=ROW)


def sixfold_then(action, allocate=True):
    return lambda api, model: action(
        ready(model("sixfold"), api) if allocate else api.Interpreter(model("sixfold"))
    )


MISTAKES = {
    "either": lambda api, _: api.Interpreter(),
    "either `model_path`": lambda api, model: api.Interpreter(model("sixfold"), b"TFL3"),
    "missing": lambda api, model: api.Interpreter(model("missing")),
    "100%s": lambda api, model: api.Interpreter(model("100%s")),
    "(?i)tflite": lambda api, _: api.Interpreter(model_content=b"plain text, and no model"),
    "num_threads": lambda api, model: api.Interpreter(model("sixfold"), num_threads=0),
    "Repeat": lambda api, model: ready(model("custom"), api),
    "not ready": sixfold_then(lambda it: it.invoke(), allocate=False),
    "allocate_tensors": sixfold_then(lambda it: it.set_tensor(X, ROW), allocate=False),
    "has no data": sixfold_then(lambda it: it.get_tensor(Y), allocate=False),
    "got float64": sixfold_then(lambda it: it.set_tensor(X, [[1.0, 2.0, 3.0, 4.0]])),
    r"got shape \(4,\)": sixfold_then(lambda it: it.set_tensor(X, ROW[0])),
    "no tensor 99": sixfold_then(lambda it: it.get_tensor(99)),
    "no tensor -1": sixfold_then(lambda it: it.get_tensor(-1)),
    "does not fit": sixfold_then(lambda it: it.resize_tensor_input(X, [2, 4], strict=True)),
    "list of": sixfold_then(lambda it: it.resize_tensor_input(X, [[2, 4]])),
    "still refers": invoke_with_view,
    "None is none": lambda api, model: api.Interpreter(model("signatures")).get_signature_runner(),
    "'other'": sixfold_then(lambda it: it.get_signature_runner("other")),
    "takes": misname_input,
    "colour": lambda api, _: api.load_delegate(linnet.delegate_path(), {"colour": "red"}),
}


@pytest.mark.parametrize("cause", MISTAKES)
def test_raises_litert_s_exception_and_names_the_cause(cause, model):
    with pytest.raises((ValueError, RuntimeError)) as expected:
        MISTAKES[cause](litert, model)
    with pytest.raises(expected.type, match=cause):
        MISTAKES[cause](ours, model)


def test_guards_what_it_does_not_keep_or_may_not_write(model):
    interpreter = ready(model("sixfold"))
    run(interpreter, ROW)
    interpreter.set_tensor(X, ROW)
    with pytest.raises(ValueError, match="fused away"):
        interpreter.get_tensor(DOUBLED)
    with pytest.raises(ValueError, match="computes it"):
        interpreter.set_tensor(DOUBLED, ROW)
    with pytest.raises(ValueError, match="constant"):
        interpreter.set_tensor(THREE, np.float32([1]))
    with pytest.raises(ValueError, match="read-only"):
        interpreter.tensor(THREE)()[0] = 1
    assert run(interpreter, ROW)[0].tolist() == [[6, 12, 18, 24]]
    assert interpreter.get_tensor(DOUBLED).tolist() == [[2, 4, 6, 8]]


def test_a_view_keeps_its_memory(model):
    content = bytearray(model("sixfold").read_bytes())
    view = ours.Interpreter(model_content=content).tensor(THREE)()
    content[:] = bytes(len(content))
    gc.collect()
    assert view.tolist() == [3]


def test_takes_any_path_and_byte_order(model, tmp_path):
    path = shutil.copy(model("sixfold"), tmp_path / os.fsdecode(b"caf\xe9 \xe2\x82\xac.tflite"))
    assert run(ready(path), ROW.astype(">f4"))[0].tolist() == [[6, 12, 18, 24]]


@pytest.mark.parametrize("host", [ours, litert])
@pytest.mark.parametrize("loader", [ours, litert])
def test_delegates_pass_both_ways(host, loader, model, tmp_path):
    options = {"report": tmp_path / "report", "devices": "nnapi-reference"}
    delegates = [loader.load_delegate(linnet.delegate_path(), options)]
    interpreter = ready(model("sixfold"), host, experimental_delegates=delegates)
    assert run(interpreter, ROW)[0].tolist() == [[6, 12, 18, 24]]
    (partition,) = json.loads(options["report"].read_text())["partitions"]
    assert (partition["device"], partition["operations"]) == ("nnapi-reference", [0, 1])


@pytest.mark.parametrize("api", [ours, litert])
def test_raises_for_a_delegate_that_fails(api, model, request):
    plugin = request.config.getoption("--build") / "backends/delegate/libfaulty_delegate.so"
    delegates = [ours.load_delegate(plugin, {"fault": "prepare"})]
    with pytest.raises(RuntimeError, match="no firmware"):
        ready(model("sixfold"), api, experimental_delegates=delegates)


def test_an_opaque_delegate_supplies_an_operator(model):
    delegates = [ours.load_delegate(model("custom").with_name("libopaque_delegate.so"))]
    interpreter = ready(model("custom"), experimental_delegates=delegates)
    assert run(interpreter, np.float32([1, 2]))[0].tolist() == [4, 8] * 3


def test_the_reference_resolver_is_the_reference_device(model, tmp_path, monkeypatch):
    monkeypatch.setenv("LINNET_REPORT", str(tmp_path / "report"))
    ready(model("sixfold"), experimental_op_resolver_type=ours.OpResolverType.BUILTIN_REF)
    (partition,) = json.loads((tmp_path / "report").read_text())["partitions"]
    assert partition["device"] == "nnapi-reference"


def test_other_threads_run_during_invoke(model):
    interpreter = ours.Interpreter(model("sixfold"), num_threads=1)
    interpreter.resize_tensor_input(X, [1 << 20])
    interpreter.allocate_tensors()
    go, ran = threading.Event(), []
    other = threading.Thread(target=lambda: ran.append(go.wait()))
    interval = sys.getswitchinterval()
    # So long that the other thread runs only if this one lets go of the GIL.
    sys.setswitchinterval(1000)
    try:
        other.start()
        go.set()
        iterations = 0
        while not ran and iterations < 10_000:
            interpreter.invoke()
            iterations += 1
        assert ran and iterations > 0
    finally:
        sys.setswitchinterval(interval)
        other.join()


def test_threads_may_share_a_runner(model):
    interpreter = ours.Interpreter(model("signatures"))
    interpreter.get_signature_runner("store")(value=np.float32([1]))
    offset = interpreter.get_signature_runner("offset")
    inputs = [np.arange(size, dtype=np.float32) for size in range(1, 4000, 20)]
    with ThreadPoolExecutor(4) as pool:
        outputs = pool.map(lambda values: offset(values=values)["sums"], inputs)
    assert plain(list(outputs)) == plain([values + 1 for values in inputs])


@pytest.mark.filterwarnings("ignore:.*fork.*:DeprecationWarning")
def test_a_forked_child_gets_an_answer_or_an_error(model):
    idle, busy = ready(model("sixfold")), ready(model("sixfold"))
    is_inside, has_forked = threading.Event(), threading.Event()

    class SlowIndex:
        def __index__(self):
            is_inside.set()
            has_forked.wait()
            return X

    def work():
        assert run(idle, ROW)[0].tolist() == [[6, 12, 18, 24]]
        with pytest.raises(RuntimeError, match="forked"):
            busy.invoke()

    thread = threading.Thread(target=busy.set_tensor, args=(SlowIndex(), ROW))
    thread.start()
    is_inside.wait()
    child = multiprocessing.get_context("fork").Process(target=work)
    child.start()
    has_forked.set()
    thread.join()
    child.join(60)
    child.kill()
    assert child.exitcode == 0
    assert run(busy, ROW)[0].tolist() == [[6, 12, 18, 24]]


def test_carries_nnapi_and_nn_bench():
    count = ctypes.c_uint32()
    assert ctypes.CDLL(linnet.nnapi_path()).ANeuralNetworks_getDeviceCount(ctypes.byref(count)) == 0
    command = [sys.executable, "-c", "from linnet._paths import run_bench; run_bench()"]
    site = Path(linnet.__file__).parents[1]
    devices = subprocess.check_output([*command, "--list_devices"], cwd=site, text=True)
    assert count.value >= 2 and "linnet-cpu" in devices
