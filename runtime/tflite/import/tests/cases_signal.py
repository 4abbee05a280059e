# SPDX-License-Identifier: Apache-2.0
"""Audio features, Hadamard rotations, NumericVerify and random bits."""

import itertools
from dataclasses import replace

import numpy as np
from builder import Tensor, given, ints, options, out, rand, real
from case import family, single
from flatbuffers import flexbuffers


def custom(**fields):
    return bytes(flexbuffers.Dumps(fields))


@family
def audio():
    for samples, channels, size, stride in [
        (1000, 1, 480, 160),
        (70, 2, 16, 20),
        (9, 3, 2, 1),
        (10, 1, 16, 4),
    ]:
        table = custom(window_size=size, stride=stride, magnitude_squared=channels == 1)
        case = single("AudioSpectrogram", [rand("f32", samples, channels)], out("f32"), table)
        if channels == 2:
            case = replace(
                case, resize=True, runs=[[rand("f32", n, 2).value] for n in (70, 16, 99)]
            )
        yield case
    for rate, bins, low, high, bands in [
        (ints(16000), 257, 20, 4000, 40),
        (given("i32", 22050), 65, 125.5, 11000, 13),
        (given("i32", 6000), 65, 20, 4000, 13),  # Beyond the spectrum.
        (ints(16000), 9, 1100, 1200, 13),  # Between two bins.
    ]:
        table = custom(
            lower_frequency_limit=low,
            upper_frequency_limit=high,
            filterbank_channel_count=bands,
            dct_coefficient_count=13,
        )
        power = rand("f32", 2, 3, bins, low=0)
        power.value[0, 0] = 0
        yield single("Mfcc", [power, rate], out("f32"), table)


@family
def hadamard_rotations():
    """LiteRT's reference kernels lack this one."""
    matrix = np.ones((1, 1))
    while (size := len(matrix)) <= 512:
        data = rand("f32", 2, 3, 2 * size)
        rotated = (data.value.reshape(-1, size) @ matrix).reshape(data.shape).astype("float32")
        table = custom(hadamard_size=size, random_binary_vector=[1, -1] * 4)
        yield single(
            "aeq.hadamard_rotation",
            [data],
            Tensor("f32", declared_shape=data.shape),
            table,
            expected=[rotated],
        )
        matrix = np.kron([[1, 1], [1, -1]], matrix) / np.sqrt(2)


@family
def numeric_verification():
    for kind, may_fail in itertools.product(["qi8", "qu8", "qi16"], [False, True]):
        data = rand(kind, 3, 5)
        reference = given("f32", real(data) + rand("f32", 3, 5).value * data.scale)
        table = custom(tolerance=5.0 if may_fail else 1.0, log_if_failed=may_fail)
        # The differences are thousands of times smaller than the numbers whose rounding they show.
        yield single("NumericVerify", [data, reference], out("f32"), table, tolerance=1e-3)


@family
def random_bits():
    for (algorithm, words), kind in itertools.product([(0, 3), (1, 2), (2, 2)], ["u32", "i64"]):
        state = given("u64", [2**63 + 12345, 2**32 - 2, 77][:words])
        outputs = [Tensor("u64", declared_shape=state.shape), Tensor(kind, declared_shape=(3, 7))]
        table = options("StablehloRngBitGenerator", algorithm=algorithm)
        yield single("STABLEHLO_RNG_BIT_GENERATOR", [state], outputs, table)
