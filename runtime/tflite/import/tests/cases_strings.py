# SPDX-License-Identifier: Apache-2.0
"""String tensors, hash tables and SKIP_GRAM."""

import numpy as np
from ai_edge_litert.schema_py_generated import TensorType
from builder import Graph, Op, Tensor, const, given, ints, options, out, texts
from case import Case, family, single

WORDS = [[b"wren", b"", "m\u00e9sange".encode()], [b"wren\0", b"finch", b"wren"]]


@family
def moved_strings():
    words = texts(WORDS)
    yield single(
        "GATHER",
        [const(texts(WORDS[0])), given("i32", [2, 0, 1, 0])],
        out("str"),
        options("Gather"),
    )
    yield single("GATHER_ND", [words, given("i32", [[1, 1], [0, 2]])], out("str"))
    yield single("RESHAPE", [words, ints([3, 2])], out("str"))
    yield single("SLICE", [words, ints([0, 1]), ints([2, 2])], out("str"))
    yield single("TILE", [words, ints([2, 1])], out("str"))
    yield single("FILL", [ints([2, 2]), const(texts(b"robin"))], out("str"))
    yield single("EXPAND_DIMS", [words, ints(0)], out("str"))
    runs = [[np.array(each, object)] for each in (WORDS, WORDS[::-1], [[b"a", b"b", b"c"]] * 2)]
    for name in ("EQUAL", "NOT_EQUAL"):
        yield single(name, [words, const(texts(b"wren"))], out("bool"), runs=runs)


def table(number, keys, values):
    kinds = [TensorType.STRING if t.type == "str" else TensorType.INT64 for t in (keys, values)]
    fields = options("Hashtable", tableId=number, keyDtype=kinds[0], valueDtype=kinds[1])
    return Op("HASHTABLE", [], [Tensor("resource", declared_shape=(1,))], fields)


def fill(handle, keys, values):
    return [handle, Op("HASHTABLE_IMPORT", [*handle.outputs, keys, values], [])]


@family
def hash_tables():
    words = const(texts([b"wren", b"finch", b"", b"wren"]))
    numbers = ints([7, -(2**40), 0, 9], "i64")
    setup = Graph(
        fill(table(5, words, numbers), words, numbers)
        + fill(table(-1, numbers, words), numbers, words)
    )
    encoder, decoder = table(5, words, numbers), table(-1, numbers, words)
    codes, decoded, size = out("i64"), out("str"), out("i64")
    ops = [
        Op("CALL_ONCE", [], [], options("CallOnce", initSubgraphIndex=1)),
        encoder,
        decoder,
        Op("HASHTABLE_FIND", [*encoder.outputs, texts(WORDS), ints(-1, "i64")], [codes]),
        Op("HASHTABLE_FIND", [*decoder.outputs, codes, const(texts(b"?"))], [decoded]),
        Op("HASHTABLE_SIZE", encoder.outputs, [size]),
    ]
    many = [[b"%d" % n for n in range(100)] + [b"finch"]]
    runs = [[np.array(each, object)] for each in (WORDS, many, WORDS[::-1])]
    yield Case([Graph(ops, outputs=[codes, decoded, size]), setup], "HASHTABLE", runs, resize=True)

    # The first run's keys stay, and later ones are ignored.
    keys, values = texts([b"a", b"b"]), given("i64", [1, 2])
    ops = fill(table(0, keys, values), keys, values)
    ops.append(Op("HASHTABLE_FIND", [*ops[0].outputs, keys, ints(-1, "i64")], [out("i64")]))
    runs = [[np.array(each, object), values.value] for each in ([b"a", b"b"], [b"c", b"a"])]
    yield Case([Graph(ops)], "HASHTABLE-of-inputs", runs)


@family
def skip_grams():
    sentence = texts([b"the  small wren\tsings in the hedge "])
    for size, skip, every in [
        (1, 0, False),
        (2, 0, True),
        (2, 2, False),
        (3, 1, True),
        (9, 0, True),
    ]:
        fields = options("SkipGram", ngramSize=size, maxSkipSize=skip, includeAllNgrams=every)
        yield single("SKIP_GRAM", [sentence], out("str"), fields, repeat=2)
