# SPDX-License-Identifier: Apache-2.0
"""Resource variables: whose they are, and that they last."""

import ctypes

import numpy as np
import pytest
from ai_edge_litert import schema_py_generated as schema
from ai_edge_litert.interpreter import Interpreter, OpResolverType
from builder import Graph, Op, Tensor, const, describe, given, options, out, serialize


def handle(name):
    table = options("VarHandle", container="", sharedName=name)
    return Op("VAR_HANDLE", [], [out("resource")], table)


def add(left, right):
    return Op("ADD", [left, right], [out("f32")], options("Add"))


def setup(name):
    start = handle(name)
    return Graph([start, Op("ASSIGN_VARIABLE", [*start.outputs, const(given("f32", [10]))], [])])


def counter(name, setup_index, step=1, detour=False):
    """Adds `step` to a variable, and gives its input plus that variable."""
    variable = handle(name)
    read = Op("READ_VARIABLE", variable.outputs, [Tensor("f32", declared_shape=(1,))])
    once = Op("CALL_ONCE", [], [], options("CallOnce", initSubgraphIndex=setup_index))
    ops = [once, variable, read]
    # Only the host takes a tensor of this rank.
    for shape in [(1,) * 12, (1,)] if detour else []:
        reshaped = Tensor("f32", declared_shape=shape)
        ops.append(Op("RESHAPE", [ops[-1].outputs[0], const(given("i32", shape))], [reshaped]))
    new = add(ops[-1].outputs[0], const(given("f32", [step])))
    assign = Op("ASSIGN_VARIABLE", [*variable.outputs, *new.outputs], [])
    return Graph([*ops, new, assign, add(given("f32", [0]), *new.outputs)])


def load(graphs, delegates, signatures=(), **settings):
    model = describe(graphs)
    model.signatureDefs = []
    for index in signatures:
        signature = schema.SignatureDefT()
        signature.signatureKey, signature.subgraphIndex = f"entry{index}", index
        signature.inputs, signature.outputs = [schema.TensorMapT()], [schema.TensorMapT()]
        subgraph = model.subgraphs[index]
        signature.inputs[0].name, signature.inputs[0].tensorIndex = "x", subgraph.inputs[0]
        signature.outputs[0].name, signature.outputs[0].tensorIndex = "y", subgraph.outputs[0]
        model.signatureDefs.append(signature)
    return Interpreter(model_content=serialize(model), experimental_delegates=delegates, **settings)


def count(interpreter, length=1):
    index = interpreter.get_input_details()[0]["index"]
    interpreter.resize_tensor_input(index, [length])
    interpreter.allocate_tensors()
    interpreter.set_tensor(index, np.zeros(length, "float32"))
    interpreter.invoke()
    return interpreter.get_tensor(interpreter.get_output_details()[0]["index"])[-1]


def call(interpreter, index):
    return interpreter.get_signature_runner(f"entry{index}")(x=np.zeros(1, "float32"))["y"][0]


COUNTER = [counter("total", 1), setup("total")]
WHOLE = list(range(6))


def test_a_stream_is_one_partition_and_survives_resizes(plugin):
    interpreter = load(COUNTER, [plugin.load()])
    assert [count(interpreter, length) for length in (1, 1, 3, 2)] == [11, 12, 13, 14]
    assert plugin.compilations() == [WHOLE]


def test_interpreters_of_one_delegate_have_their_own_variables(plugin):
    delegate = plugin.load()
    first, second = load(COUNTER, [delegate]), load(COUNTER, [delegate])
    assert [count(each) for each in (first, first, second, first)] == [11, 12, 11, 13]
    del first, second
    assert count(load(COUNTER, [delegate])) == 11


def test_variables_survive_a_new_thread_count(plugin):
    interpreter = load(COUNTER, [plugin.load()], num_threads=1)
    assert count(interpreter) == 11
    interpreter._interpreter.SetNumThreads(2)
    assert count(interpreter, 2) == 12
    assert len(plugin.compilations()) == 2


def test_variables_survive_when_the_host_makes_its_kernels_anew(plugin):
    # A TfLiteDelegate that claims nothing, and has no flag for dynamic tensors.
    prepare = ctypes.CFUNCTYPE(ctypes.c_int, ctypes.c_void_p, ctypes.c_void_p)(lambda *_: 0)
    static = (ctypes.c_void_p * 7)(None, ctypes.cast(prepare, ctypes.c_void_p))
    interpreter = load(COUNTER, [plugin.load()])
    interpreter._interpreter.ModifyGraphWithDelegate(ctypes.addressof(static))
    assert [count(interpreter, length) for length in (1, 2, 3)] == [11, 12, 13]
    assert len([nodes for nodes in plugin.compilations() if WHOLE[-1] in nodes]) == 3
    del interpreter


def test_variables_that_the_host_has_used_stay_its_own(plugin):
    plain = OpResolverType.BUILTIN_WITHOUT_DEFAULT_DELEGATES
    interpreter, delegate = load(COUNTER, [], experimental_op_resolver_type=plain), plugin.load()
    assert count(interpreter) == 11
    interpreter._interpreter.ModifyGraphWithDelegate(delegate._get_native_delegate_pointer())
    assert [count(interpreter), count(interpreter)] == [12, 13]
    assert plugin.compilations()
    del interpreter


@pytest.mark.parametrize("step", [1, 100], ids=["twins", "different"])
def test_signatures_may_share_a_variable(plugin, step):
    graphs = [counter("total", 2), counter("total", 2, step), setup("total")]
    interpreter = load(graphs, [plugin.load()], signatures=[0, 1])
    assert [call(interpreter, index) for index in (0, 1, 0)] == [11, 11 + step, 12 + step]


def test_each_signature_is_claimed_with_its_own_variables(plugin):
    graphs = [counter("left", 2), counter("right", 3, 100), setup("left"), setup("right")]
    interpreter = load(graphs, [plugin.load()], signatures=[0, 1])
    assert [call(interpreter, index) for index in (0, 1, 0, 1)] == [11, 110, 12, 210]
    assert plugin.compilations() == [WHOLE, WHOLE]


def test_the_host_may_work_between_reading_and_assigning(plugin):
    interpreter = load([counter("total", 1, detour=True), setup("total")], [plugin.load()])
    assert [count(interpreter) for _ in range(3)] == [11, 12, 13]


@pytest.mark.filterwarnings("ignore:.*preserve_all_tensors")
def test_the_host_may_keep_every_tensor(plugin):
    interpreter = load(COUNTER, [plugin.load()], experimental_preserve_all_tensors=True)
    assert [count(interpreter) for _ in range(3)] == [11, 12, 13]


def test_a_subgraph_without_constants_is_claimed_from_its_file(plugin, tmp_path):
    variable, data = handle("last"), given("f32", [0])
    read = Op("READ_VARIABLE", variable.outputs, [out("f32")])
    once = Op("CALL_ONCE", [], [], options("CallOnce", initSubgraphIndex=1))
    assign = Op("ASSIGN_VARIABLE", [*variable.outputs, data], [])
    main = Graph([once, variable, read, assign, add(data, *read.outputs)])
    path = tmp_path / "model.tflite"
    path.write_bytes(serialize(describe([main, setup("last")])))
    interpreter = Interpreter(str(path), experimental_delegates=[plugin.load()])
    assert [count(interpreter), count(interpreter)] == [10, 0]
    assert plugin.compilations() == [list(range(5))]
