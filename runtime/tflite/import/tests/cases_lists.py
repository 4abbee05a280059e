# SPDX-License-Identifier: Apache-2.0
"""Tensor lists. LiteRT has no kernels for them, so the results are as TensorFlow documents."""

import numpy as np
from builder import Graph, Op, given, ints, like, options, out, rand
from case import Case, family
from flatbuffers import flexbuffers


def list_op(prefix, name, inputs, outputs=("list",), grows=False):
    """One of float32 items."""
    name = "EmptyTensorList" if name == "Empty" else f"TensorList{name}"
    # A converter that knows every operator on lists in a model writes only the type.
    fields = bytes(1)
    if not prefix and name != "TensorListReserve" and not grows:
        fields = bytes(
            flexbuffers.Dumps({"element_dtype": 0, "resize_if_index_out_of_bounds": False})
        )
    if prefix:
        node = b""
        for key, value in [
            (b"element_dtype", b"\x30\x01"),
            (b"resize_if_index_out_of_bounds", bytes([0x28, grows])),
        ]:
            entry = bytes([0x0A, len(key)]) + key + bytes([0x12, len(value)]) + value
            node += bytes([0x2A, len(entry)]) + entry
        fields = bytes(flexbuffers.Dumps([name, node.decode()]))
    return Op(prefix + name, inputs, [out(kind) for kind in outputs], fields)


def running_products(prefix, item_shape, length):
    """A loop reads the rows of a tensor from one list, and writes their products to another."""
    rows = rand("f32", 5, 3, 2)
    shape = ints(item_shape)
    source = list_op(prefix, "FromTensor", [rows, shape])
    target = list_op(prefix, "Reserve", [shape, ints(length)])
    count, product, read, written = carried = [
        given("i32", 0),
        rand("f32", 3, 2),
        out("list"),
        out("list"),
    ]
    condition = Graph([Op("LESS", [count, ints(5)], [out("bool")])], carried)
    row = list_op(prefix, "GetItem", [read, count, shape], ["f32"])
    step = Op("MUL", [product, *row.outputs], [out("f32")])
    write = list_op(prefix, "SetItem", [written, count, *step.outputs], grows=length < 5)
    advance = Op("ADD", [count, ints(1)], [out("i32")])
    body = Graph(
        [row, step, write, advance],
        carried,
        [*advance.outputs, *step.outputs, read, *write.outputs],
    )
    first = [ints(0), product, *source.outputs, *target.outputs]
    table = options("While", condSubgraphIndex=1, bodySubgraphIndex=2)
    loop = Op("WHILE", first, [like(t) for t in carried], table)
    main = Graph(
        [source, target, loop, list_op(prefix, "Stack", [loop.outputs[3], shape], ["f32"])]
    )
    expected = np.zeros((max(length, 5), 3, 2), "float32")
    expected[:5] = product.value * np.cumprod(rows.value, axis=0)
    return Case(
        [main, condition, body],
        f"{prefix}TensorList-loop-{item_shape}-{length}",
        expected=[expected],
    )


@family
def lists_in_loops():
    for prefix in ("Flex", ""):
        for item_shape, length in [([3, 2], 5), ([-1, 2], 7), (-1, 5), ([-1, 2], 0), ([3, 2], 2)]:
            yield running_products(prefix, item_shape, length)


@family
def stacks():
    for prefix, shape in [("Flex", (2, 3)), ("Flex", ()), ("", (4,))]:
        a, b = rand("f32", *shape), rand("f32", *shape)
        unknown = ints(-1)
        ops = [
            list_op(prefix, "Empty" if prefix else "Reserve", [unknown, ints(-1 if prefix else 0)])
        ]
        for item in (a, b, a):
            ops.append(list_op(prefix, "PushBack", [*ops[-1].outputs, item]))
        ops.append(pop := list_op(prefix, "PopBack", [*ops[-1].outputs, unknown], ["list", "f32"]))
        rest, popped = pop.outputs
        ops += [
            list_op(prefix, "Length", [rest], ["i32"]),
            list_op(prefix, "Stack", [rest, unknown], ["f32"]),
        ]
        outputs = [popped, *ops[-2].outputs, *ops[-1].outputs]
        expected = [a.value, np.array(2, "int32"), np.stack([a.value, b.value])]
        yield Case(
            [Graph(ops, outputs=outputs)], f"{prefix}TensorList-stack-{shape}", expected=expected
        )

    # Items that were never written are zeros.
    item = rand("f32", 2)
    ops = [list_op("Flex", "Reserve", [ints([-1]), ints(3)])]
    ops.append(list_op("Flex", "SetItem", [*ops[0].outputs, given("i32", 1), item]))
    ops.append(list_op("Flex", "Gather", [*ops[1].outputs, ints([1, 2]), ints(-1)], ["f32"]))
    ops.append(list_op("Flex", "GetItem", [*ops[0].outputs, ints(0), ints([4])], ["f32"]))
    expected = [np.stack([item.value, 0 * item.value]), np.zeros(4, "float32")]
    yield Case(
        [Graph(ops, outputs=ops[2].outputs + ops[3].outputs)],
        "FlexTensorList-zeros",
        expected=expected,
    )


@family
def scattered_and_joined():
    for prefix in ("Flex", ""):
        items, unknown = rand("f32", 2, 3, 2), ints(-1)
        ops = [list_op(prefix, "Empty", [unknown, unknown])]
        ops.append(
            list_op(
                prefix, "ScatterIntoExistingList", [*ops[0].outputs, items, given("i32", [2, 0])]
            )
        )
        ops.append(
            list_op(prefix, "ConcatV2", [*ops[1].outputs, unknown, ints([], "i64")], ["f32", "i64"])
        )
        joined = np.concatenate([items.value[1], np.zeros((3, 2), "float32"), items.value[0]])
        yield Case([Graph(ops)], f"{prefix}TensorList-joined", expected=[joined, np.full(3, 3)])
