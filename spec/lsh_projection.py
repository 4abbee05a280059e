# SPDX-License-Identifier: Apache-2.0
"""LSH_PROJECTION: for each seed, the sign of a weighted sum of the hashes of the input's rows."""

import struct

import numpy as np

from generated_tests.generator import FLOAT16, FLOAT32, INT32, UINT8, Model, example

SPARSE_WITHOUT_OFFSET, DENSE, SPARSE = 1, 2, 3
WORD = 2**64


def fingerprint(key: bytes) -> int:
    """FarmHash's Fingerprint64 for keys of 8 to 16 bytes, as a signed number."""

    def rotate(value: int, bits: int) -> int:
        return (value >> bits | value << (64 - bits)) % WORD

    def mix(value: int) -> int:
        value = value * factor % WORD
        return value ^ value >> 47

    prime = 0x9AE16A3B2F90404F
    factor = prime + 2 * len(key)
    first = (int.from_bytes(key[:8], "little") + prime) % WORD
    last = int.from_bytes(key[-8:], "little")
    u = (rotate(last, 37) * factor + first) % WORD
    v = (rotate(first, 25) + last) * factor % WORD
    return (mix(v ^ mix(u ^ v)) * factor + WORD // 2) % WORD - WORD // 2


@example(FLOAT32, FLOAT16)
def signatures(m: Model) -> None:
    kind, shape = m.choose(
        of_int32=(INT32, (5, 2)),
        of_vector=(INT32, (4,)),
        of_floats=(m.type, (3, 3)),
        of_uint8=(UINT8, (3, 2, 3)),
    )
    seeds, x = m.weights((3, 5)), m.input(shape, kind=kind)
    weights = m.weights((shape[0],)) if m.choose(weighted=True, unweighted=False) else None

    def bit(seed: float) -> bool:
        hashes = [float(fingerprint(struct.pack("<f", seed) + row.tobytes())) for row in x.stored]
        return bool(np.sum(np.array(hashes) * (weights.values if weights else 1)) > 0)

    bits = np.array([[bit(seed) for seed in row] for row in seeds.values])
    packed = bits @ [16, 8, 4, 2, 1]
    form, result = m.choose(
        dense=(DENSE, bits.ravel()),
        sparse=(SPARSE, packed + 32 * np.arange(3)),
        without_offset=(SPARSE_WITHOUT_OFFSET, packed),
    )
    m.operation([seeds, x, weights, form], [m.exact(result, kind=INT32)])
