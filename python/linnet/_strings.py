# SPDX-License-Identifier: Apache-2.0
"""TFLite packs strings as int32s (the count, each offset and the total size), then their bytes."""

import itertools
import struct
from typing import Any

import numpy as np
from numpy.typing import NDArray


def pack(array: NDArray[Any]) -> bytes:
    """Text becomes UTF-8."""
    strings = [item.encode() if isinstance(item, str) else item for item in array.ravel().tolist()]
    if not all(isinstance(item, bytes) for item in strings):
        raise ValueError("its elements must be bytes or str")
    offsets = list(itertools.accumulate(map(len, strings), initial=4 * (len(strings) + 2)))
    if offsets[-1] >= 2**31:
        raise ValueError("the strings take more than 2 GiB")
    return struct.pack(f"<{len(offsets) + 1}i", len(strings), *offsets) + b"".join(strings)


def unpack(packed: bytes, shape: tuple[int, ...]) -> NDArray[np.object_]:
    (count,) = struct.unpack_from("<i", packed)
    offsets = struct.unpack_from(f"<{count + 1}i", packed, 4)
    strings = [packed[offsets[i] : offsets[i + 1]] for i in range(count)]
    return np.array(strings, object).reshape(shape)
