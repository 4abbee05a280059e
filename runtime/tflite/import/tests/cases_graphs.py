# SPDX-License-Identifier: Apache-2.0
"""Control flow, variables, shape arithmetic and resized inputs."""

import numpy as np
from builder import Graph, Op, bias, const, given, ints, like, options, out, rand, weights
from case import Case, family


def binary(name, left, right, kind=None):
    return Op(name, [left, right], [out(kind or left.type)])


@family
def branches():
    def branch(name):
        return Graph([binary(name, rand("f32", 2, 3), rand("f32", 2, 3))])

    data = [rand("f32", 2, 3), rand("f32", 2, 3)]
    values = [tensor.value for tensor in data]
    table = options("If", thenSubgraphIndex=1, elseSubgraphIndex=2)
    main = Graph([Op("IF", [given("bool", [True]), *data], [out("f32")], table)])
    runs = [[np.array([choice]), *values] for choice in (True, False, True)]
    yield Case([main, branch("ADD"), branch("MUL")], "IF", runs)
    joined = Graph([Op("CONCATENATION", data, [out("f32")], options("Concatenation"))])
    yield Case([main, joined, branch("MUL")], "IF-shapes-differ", runs)
    yield Case([main, Graph([], data, data[1:]), branch("MUL")], "IF-empty-branch", runs)

    table = options("StablehloCase", branchSubgraphIndices=[1, 2, 3])
    main = Graph([Op("STABLEHLO_CASE", [given("i32", 0), *data], [out("f32")], table)])
    runs = [[np.array(index, "int32"), *values] for index in (1, 0, 2, 3, -1)]
    yield Case([main, branch("ADD"), branch("MUL"), branch("SUB")], "STABLEHLO_CASE", runs)

    table = options(
        "StableHLOComposite",
        name="example.product",
        decompositionSubgraphIndex=1,
        compositeAttributes=[0],
    )
    first = Op("STABLEHLO_COMPOSITE", data, [out("f32")], table)
    second = Op("STABLEHLO_COMPOSITE", [first.outputs[0], data[0]], [out("f32")], table)
    yield Case([Graph([first, second]), branch("MUL")], "STABLEHLO_COMPOSITE")
    yield Case([Graph([first, second]), Graph([], data, data[1:])], "STABLEHLO_COMPOSITE-empty")


@family
def loops():
    for label, step in [
        ("fixed", lambda x: binary("MUL", x, const(given("f32", 1.5)))),
        ("growing", lambda x: Op("CONCATENATION", [x, x], [out("f32")], options("Concatenation"))),
    ]:
        count, limit, data = carried = [given("i32", 0), given("i32", 3), rand("f32", 2, 3)]
        condition = Graph([binary("LESS", count, limit, "bool")], carried)
        ops = [binary("ADD", count, ints(1)), step(data)]
        body = Graph(ops, carried, [ops[0].outputs[0], limit, ops[1].outputs[0]])
        table = options("While", condSubgraphIndex=1, bodySubgraphIndex=2)
        loop = Op("WHILE", [const(count), limit, data], [like(t) for t in carried], table)
        main = Graph([loop, binary("ADD", loop.outputs[2], loop.outputs[2])])
        main.outputs = [loop.outputs[0], *main.outputs]
        runs = [[np.array(n, "int32"), data.value] for n in (3, 0, 1)]
        yield Case([main, condition, body], f"WHILE-{label}", runs)


def handle(name):
    return Op(
        "VAR_HANDLE", [], [out("resource")], options("VarHandle", container="", sharedName=name)
    )


@family
def variables():
    for kind in ("f32", "qi8", "i32"):
        start = handle("history")
        setup = Graph([start, Op("ASSIGN_VARIABLE", [start.outputs[0], const(rand(kind, 4))], [])])
        variable, old, joined, new = handle("history"), out(kind), out(kind), out(kind)
        ops = [
            Op("CALL_ONCE", [], [], options("CallOnce", initSubgraphIndex=1)),
            variable,
            Op("READ_VARIABLE", variable.outputs, [old]),
            Op("CONCATENATION", [old, rand(kind, 2)], [joined], options("Concatenation")),
            Op("SLICE", [joined, ints([2]), ints([4])], [new]),
            Op("ASSIGN_VARIABLE", [variable.outputs[0], new], []),
        ]
        old.declared_shape = (4,)
        yield Case([Graph(ops, None, [old, joined]), setup], f"variable-{kind}", repeat=3)

    # A handle that is passed into a branch, which alone changes the variable.
    start, variable, passed = handle("total"), handle("total"), out("resource")
    setup = Graph([start, Op("ASSIGN_VARIABLE", [start.outputs[0], const(rand("f32", 3))], [])])
    read = Op("READ_VARIABLE", [passed], [out("f32")])
    double = binary("ADD", read.outputs[0], read.outputs[0])
    change = Graph(
        [read, double, Op("ASSIGN_VARIABLE", [passed, double.outputs[0]], [])],
        [passed],
        read.outputs,
    )
    table = options("If", thenSubgraphIndex=2, elseSubgraphIndex=3)
    choice = Op("IF", [given("bool", True), variable.outputs[0]], [out("f32")], table)
    after = Op("READ_VARIABLE", variable.outputs, [out("f32")])
    once = Op("CALL_ONCE", [], [], options("CallOnce", initSubgraphIndex=1))
    main = Graph([once, variable, choice, after], None, choice.outputs + after.outputs)
    runs = [[np.array(taken)] for taken in (True, False, True)]
    yield Case([main, setup, change, Graph([read], [passed])], "variable-in-branch", runs)


@family
def dynamic_shapes():
    data, kernel = rand("f32", 1, 4, 4, 3), weights("f32", 2, 3, 3, 3)
    table = options("Conv2D", strideW=2, strideH=2)
    features, shape, batch, target = out("f32"), out("i32"), out("i32"), out("i32")
    features.declared_shape = (1, 2, 2, 2)
    ops = [
        Op("CONV_2D", [data, kernel, bias(data, kernel, 2)], [features], table),
        Op("SHAPE", [features], [shape], options("Shape", outType=2)),
        Op(
            "STRIDED_SLICE",
            [shape, ints([0]), ints([1]), ints([1])],
            [batch],
            options("StridedSlice", shrinkAxisMask=1),
        ),
        Op("PACK", [batch, ints(-1)], [target], options("Pack", valuesCount=2)),
        Op("RESHAPE", [features, target], [out("f32")]),
    ]
    runs = [[rand("f32", *size, 3).value] for size in [(1, 4, 4), (3, 7, 5), (1, 4, 4)]]
    yield Case([Graph(ops)], "resized-input", runs, resize=True)

    data, places = rand("f32", 9), out("i64")
    positive = binary("GREATER", data, const(given("f32", 0)), "bool")
    ops = [
        positive,
        Op("WHERE", positive.outputs, [places]),
        Op("GATHER_ND", [data, places], [out("f32")]),
    ]
    ops.append(binary("MUL", ops[-1].outputs[0], ops[-1].outputs[0]))
    yield Case([Graph(ops)], "shape-from-data", [[rand("f32", 9).value] for _ in range(4)])


@family
def odd_outputs():
    data, fixed = rand("f32", 3), weights("f32", 3)
    total = binary("ADD", data, fixed)
    yield Case(
        [Graph([total], None, [*total.outputs, data, fixed, *total.outputs])], "outputs-repeat"
    )
    yield Case([Graph([total], [rand("i32", 2), data])], "unused-input")
