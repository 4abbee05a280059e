# SPDX-License-Identifier: Apache-2.0
"""The memory on which a CompiledModel runs."""

from typing import Any

import numpy as np
from numpy.typing import DTypeLike, NDArray

_CACHE_LINE = 64


def _bytes_of(array: NDArray[Any]) -> NDArray[np.uint8]:
    if not isinstance(array, np.ndarray) or array.dtype.kind in "OSU":
        raise ValueError("A tensor buffer takes a NumPy array of numbers")
    return array.reshape(-1).view(np.uint8)


class TensorBuffer:
    """A tensor's memory. If it is both an input and an output, a run updates it in place."""

    def __init__(self, array: NDArray[Any]) -> None:
        self._bytes = _bytes_of(array)
        self._array: NDArray[Any] | None = array

    @classmethod
    def _zeros(cls, shape: tuple[int, ...], dtype: np.dtype[Any], size: int) -> "TensorBuffer":
        room = np.zeros(size + _CACHE_LINE, np.uint8)
        return cls(np.ndarray(shape, dtype, room, -room.ctypes.data % _CACHE_LINE))

    @classmethod
    def create_from_host_memory(cls, data_array: NDArray[Any]) -> "TensorBuffer":
        """The buffer is the array's own memory."""
        if isinstance(data_array, np.ndarray) and not data_array.flags.c_contiguous:
            raise ValueError("A tensor buffer needs a C-contiguous array")
        return cls(data_array)

    def _memory(self) -> NDArray[Any]:
        if self._array is None:
            raise ValueError("The tensor buffer has been destroyed")
        return self._array

    def _first(self, size: int) -> NDArray[np.uint8]:
        if size > self._memory().nbytes:
            raise RuntimeError(f"The tensor buffer has {self._bytes.size} bytes, not {size}")
        return self._bytes[:size]

    def write(self, data_array: NDArray[Any]) -> None:
        """Copies the array's bytes to the start of the buffer."""
        source = _bytes_of(data_array.copy() if not data_array.flags.c_contiguous else data_array)
        self._first(source.size)[:] = source

    def read(self, num_elements: int, output_dtype: DTypeLike) -> NDArray[Any]:
        """A flat copy of the start of the buffer."""
        dtype = np.dtype(output_dtype)
        return self._first(int(num_elements) * dtype.itemsize).copy().view(dtype)

    def get_tensor_details(self) -> dict[str, Any]:
        return {"dtype": self._memory().dtype.name, "shape": list(self._memory().shape)}

    def destroy(self) -> None:
        self._array = None
        self._bytes = np.empty(0, np.uint8)
