# SPDX-License-Identifier: Apache-2.0
"""Recurrent layers. Each runs thrice, so that its state counts."""

import itertools

from builder import Tensor, bias, const, options, out, rand, state, weights
from case import RELU, TANH, family, single
from cases_layers import leeway

BATCH, STEPS, FEATURES, CELLS, PROJECTED = 2, 3, 5, 6, 4
STATEFUL = {"repeat": 3}


def sequence(kind, time_major, features=FEATURES):
    return rand(kind, *((STEPS, BATCH) if time_major else (BATCH, STEPS)), features, low=-1, high=1)


def rnn_cell(stored):
    return [
        weights(stored, CELLS, FEATURES),
        weights(stored, CELLS, CELLS),
        weights("f32", CELLS),
        state(out("f32"), BATCH, CELLS),
    ]


def bidirectional_rnn(stored, fused, major, merge, **rest):
    auxiliary = [None] * 3
    if merge and stored == "f32":
        auxiliary = [sequence("f32", major), *(weights(stored, CELLS, FEATURES) for _ in range(2))]
    table = options(
        "BidirectionalSequenceRNN",
        timeMajor=major,
        fusedActivationFunction=fused,
        mergeOutputs=merge,
    )
    inputs = [sequence("f32", major), *rnn_cell(stored), *rnn_cell(stored), *auxiliary]
    return single(
        "BIDIRECTIONAL_SEQUENCE_RNN", inputs, [out("f32") for _ in range(2 - merge)], table, **rest
    )


@family
def simple_cells():
    for stored, fused in [("f32", TANH), ("f32", RELU), ("i8", TANH)]:
        data = rand("f32", BATCH, FEATURES, low=-1, high=1)
        cell = rnn_cell(stored)
        rest = STATEFUL | leeway(data, cell[0])
        yield single(
            "RNN", [data, *cell], out("f32"), options("RNN", fusedActivationFunction=fused), **rest
        )
        for major in (False, True):
            table = options("SequenceRNN", timeMajor=major, fusedActivationFunction=fused)
            yield single(
                "UNIDIRECTIONAL_SEQUENCE_RNN",
                [sequence("f32", major), *cell],
                out("f32"),
                table,
                **rest,
            )
            # With quantized weights, LiteRT repeats a time-major sequence, and crashes on an
            # auxiliary input.
            if stored == "f32" or not major:
                yield bidirectional_rnn(stored, fused, major, merge=False, **rest)
                yield bidirectional_rnn(stored, fused, major, merge=True, **rest)
        inputs = [
            data,
            weights(stored, 8, FEATURES),
            weights(stored, 8, 3),
            weights("f32", 4),
            state(out("f32"), BATCH, 24),
        ]
        yield single(
            "SVDF",
            inputs,
            out("f32"),
            options("SVDF", rank=2, fusedActivationFunction=fused),
            **rest,
        )
    memory, times = state(out("qi16"), BATCH, 24), weights("i16", 8, 3)
    offsets = bias(memory, times, 4, "i32")
    inputs = [rand("qi8", BATCH, FEATURES), weights("i8", 8, FEATURES), times, offsets, memory]
    yield single(
        "SVDF",
        inputs,
        out("qi8"),
        options("SVDF", rank=2, fusedActivationFunction=RELU),
        **STATEFUL,
    )


def gates(make, coupled):
    return [None if coupled else make(), make(), make(), make()]


def lstm_weights(stored, coupled, peephole, projection):
    """Inputs 1 to 17 of the operator."""
    width = PROJECTED if projection else CELLS
    peepholes = gates(lambda: weights(stored, CELLS), coupled)[:3] if peephole else [None] * 3
    return [
        *gates(lambda: weights(stored, CELLS, FEATURES), coupled),
        *gates(lambda: weights(stored, CELLS, width), coupled),
        *peepholes,
        *gates(lambda: weights("f32", CELLS), coupled),
        *([weights(stored, width, CELLS), weights("f32", width)] if projection else [None] * 2),
    ]


def lstm_states(projection, hidden=None, cell=None):
    width = PROJECTED if projection else CELLS
    return [state(hidden or out("f32"), BATCH, width), state(cell or out("f32"), BATCH, CELLS)]


def lstm_options(table, **more):
    return options(table, fusedActivationFunction=TANH, cellClip=1.5, projClip=0.8, **more)


# Coupled input and forget gates, peepholes, projection, layer normalization.
VARIANTS = [
    (False,) * 4,
    (True, True, False, False),
    (False, True, True, True),
    (True, False, True, True),
]


@family
def float_lstms():
    for stored, (coupled, peephole, projection, normalized) in itertools.product(
        ("f32", "i8"), VARIANTS
    ):
        cell = lstm_weights(stored, coupled, peephole, projection)
        norms = (
            gates(lambda: const(rand("f32", CELLS, low=0.3, high=1)), coupled) if normalized else []
        )
        tail = [*cell, *lstm_states(projection), *norms]
        data = rand("f32", BATCH, FEATURES, low=-1, high=1)
        rest = STATEFUL | leeway(data, cell[1])
        yield single("LSTM", [data, *tail], out("f32"), lstm_options("LSTM"), **rest)
        for major in (False, True):
            table = lstm_options("UnidirectionalSequenceLSTM", timeMajor=major)
            yield single(
                "UNIDIRECTIONAL_SEQUENCE_LSTM",
                [sequence("f32", major), *tail],
                out("f32"),
                table,
                **rest,
            )
            auxiliary = [None] * 9
            if normalized:
                auxiliary = [sequence("f32", major)]
                for _ in range(2):
                    auxiliary += gates(lambda s=stored: weights(s, CELLS, FEATURES), coupled)
            inputs = [
                sequence("f32", major),
                *cell,
                *lstm_weights(stored, coupled, peephole, projection),
                *lstm_states(projection),
                *lstm_states(projection),
                *auxiliary,
            ]
            # Merging a batch-major sequence takes LiteRT out of its state's bounds.
            merge = coupled and major
            table = lstm_options("BidirectionalSequenceLSTM", timeMajor=major, mergeOutputs=merge)
            yield single(
                "BIDIRECTIONAL_SEQUENCE_LSTM",
                inputs,
                [out("f32") for _ in range(2 - merge)],
                table,
                **rest,
            )


@family
def integer_lstms():
    for coupled, peephole, projection, normalized in VARIANTS:
        # With a projection, LiteRT applies integer peepholes to too few cells.
        cell = lstm_weights("i8", coupled, peephole and not projection, projection)
        for i in range(8, 11):
            cell[i] = cell[i] and weights("i16", CELLS)
        for i in (11, 12, 13, 14, 16):
            cell[i] = cell[i] and const(rand("i32", *cell[i].shape, low=-3000, high=3000))
            if cell[i]:
                cell[i].scale = 2**-15
        norms = gates(lambda: weights("i16", CELLS, size=1), coupled) if normalized else [None] * 4
        result = out("qi8", -1, 0.9)
        tail = [*cell, *lstm_states(projection, result, Tensor("i16", None, 2**-11)), *norms]
        inner = [Tensor("i16", None, 2**-12) for _ in range(4)]
        inner.append(out("qi8", -0.8, 1) if projection else out("qi8", -1, 0.9))
        data = rand("qi8", BATCH, FEATURES, low=-1, high=2)
        yield single("LSTM", [data, *tail], result, lstm_options("LSTM"), inner, **STATEFUL)
        for major in (False, True):
            table = lstm_options("UnidirectionalSequenceLSTM", timeMajor=major)
            yield single(
                "UNIDIRECTIONAL_SEQUENCE_LSTM",
                [sequence("qi8", major), *tail],
                result,
                table,
                inner,
                **STATEFUL,
            )


@family
def basic_lstms():
    table = options("LSTM", fusedActivationFunction=TANH, kernelType=1)
    inputs = [
        rand("f32", BATCH, FEATURES),
        rand("f32", BATCH, CELLS),
        weights("f32", 4 * CELLS, FEATURES + CELLS),
        weights("f32", 4 * CELLS),
        rand("f32", BATCH, CELLS),
    ]
    yield single("LSTM", inputs, [out("f32") for _ in range(4)], table, version=2)
    data, previous = (rand("u8", BATCH, n, low=0, high=255) for n in (FEATURES, CELLS))
    for tensor in (data, previous):
        tensor.scale, tensor.zero_point = 2**-7, 128
    memory = rand("i16", BATCH, CELLS, low=-4000, high=4000)
    memory.scale = 2**-11
    kernel = weights("qu8", 4 * CELLS, FEATURES + CELLS)
    outputs = [
        Tensor("u8", None, 2**-7, 128),
        Tensor("i16", None, 2**-11),
        Tensor("u8", None, 2**-7, 128),
        Tensor("i16", None, 2**-12),
    ]
    inputs = [data, previous, kernel, bias(data, kernel, 4 * CELLS), memory]
    # LiteRT has no reference form of this GEMM, and rounds the last output otherwise.
    yield single("LSTM", inputs, outputs, table, version=2, lsbs=1)


@family
def diagonal_lstm():
    cell = lstm_weights("f32", coupled=False, peephole=False, projection=False)
    cell[4:8] = gates(lambda: weights("f32", CELLS), coupled=False)
    table = lstm_options("UnidirectionalSequenceLSTM", diagonalRecurrentTensors=True)
    inputs = [sequence("f32", time_major=False), *cell, *lstm_states(projection=False)]
    yield single("UNIDIRECTIONAL_SEQUENCE_LSTM", inputs, out("f32"), table, version=4, **STATEFUL)
