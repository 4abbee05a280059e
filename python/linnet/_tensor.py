"""A tensor of the C API as NumPy sees it."""

import ctypes
import math
from typing import Any, TypedDict

import numpy as np
from numpy.typing import ArrayLike, NDArray

from linnet import _c_api, _strings

# By TfLiteType. As in LiteRT, 2-bit and 4-bit values are described as bytes.
_TYPES: dict[int, type[np.generic]] = {
    1: np.float32,
    2: np.int32,
    3: np.uint8,
    4: np.int64,
    5: np.bytes_,
    6: np.bool_,
    7: np.int16,
    8: np.complex64,
    9: np.int8,
    10: np.float16,
    11: np.float64,
    12: np.complex128,
    13: np.uint64,
    16: np.uint32,
    17: np.uint16,
    18: np.int8,
    20: np.int8,
}
_BFLOAT16 = 19


class QuantizationParameters(TypedDict):
    scales: NDArray[np.float32]
    zero_points: NDArray[np.int32]
    quantized_dimension: int
    block_size: int


class TensorDetails(TypedDict):
    name: str
    index: int
    shape: NDArray[np.int32]
    shape_signature: NDArray[np.int32]
    dtype: type[np.generic]
    quantization: tuple[float, int]
    quantization_parameters: QuantizationParameters
    sparsity_parameters: dict[str, Any]


class Memory:
    """The base of every array that lies in a tensor. It keeps the tensor's owner alive."""

    def __init__(self, interface: dict[str, Any], owner: object) -> None:
        self.__array_interface__ = interface
        self._owner = owner


class Tensor:
    def __init__(self, fields: _c_api.Tensor, index: int) -> None:
        self._fields = fields
        self._index = index
        self._type = _TYPES.get(fields.type, np.object_)
        if fields.type == _BFLOAT16:
            # NumPy knows the name once the program has imported ml_dtypes.
            self._type = np.sctypeDict.get("bfloat16", np.object_)
        self._dtype = np.dtype(self._type)
        self.name: str = (fields.name or b"").decode(errors="replace")

    def __str__(self) -> str:
        return f"tensor {self._index} ({self.name!r})"

    def shape(self) -> list[int]:
        return _c_api.int_array(self._fields.dims)

    def shape_signature(self) -> list[int]:
        return _c_api.int_array(self._fields.dims_signature) or self.shape()

    def details(self) -> TensorDetails:
        fields = self._fields
        is_affine = fields.quantization_type == _c_api.AFFINE_QUANTIZATION
        affine = fields.quantization.contents if is_affine else _c_api.Quantization()
        return {
            "name": self.name,
            "index": self._index,
            "shape": np.array(self.shape(), np.int32),
            "shape_signature": np.array(self.shape_signature(), np.int32),
            "dtype": self._type,
            "quantization": (fields.scale, fields.zero_point),
            "quantization_parameters": {
                "scales": np.array(_c_api.float_array(affine.scale), np.float32),
                "zero_points": np.array(_c_api.int_array(affine.zero_point), np.int32),
                "quantized_dimension": affine.dimension,
                "block_size": 0,
            },
            "sparsity_parameters": {},
        }

    def _address(self) -> tuple[int, bool]:
        """With whether the memory there is read-only."""
        fields = self._fields
        if not fields.data:
            raise ValueError(
                f"{self} has no data. Inputs and outputs have it after allocate_tensors(); "
                "intermediate tensors are fused away."
            )
        if fields.allocation_type != _c_api.READ_ONLY_ALLOCATION:
            return fields.data, False
        # A large constant is read from the model's file only now.
        if not (address := _c_api.library().TfLiteTensorData(fields)):
            raise RuntimeError(f"{self} cannot be read: the model's file has changed")
        return address, True

    def handle(self) -> int:
        return ctypes.addressof(self._fields)

    def expect_bindable(self, array: NDArray[Any]) -> None:
        if array.dtype != self._dtype or not array.flags.carray:
            raise ValueError(
                f"Cannot bind {self}: it needs a writable, C-contiguous array of {self._dtype}"
            )

    def memory(self, owner: object = None) -> Memory:
        data, shape, dtype = self._address(), tuple(self.shape()), self._dtype
        if dtype.kind in "OS" or math.prod(shape) * dtype.itemsize != self._fields.bytes:
            raise ValueError(f"{self} is stored in a form that NumPy lacks")
        return Memory({"version": 3, "shape": shape, "typestr": dtype.str, "data": data}, owner)

    def view(self, memory: Memory) -> NDArray[Any]:
        array = np.asarray(memory)
        # The array interface has no name for bfloat16.
        return array.view(self._dtype) if array.dtype.kind == "V" else array

    def read(self) -> NDArray[Any]:
        if self._type is np.bytes_:
            packed = ctypes.string_at(self._address()[0], self._fields.bytes)
            return _strings.unpack(packed, self.shape())
        # Indexing turns an array of no dimensions into a scalar, as LiteRT does.
        array = self.view(self.memory()).copy()
        return array if array.ndim else array[()]

    def _expect_writable(self, source: NDArray[Any]) -> None:
        if source.shape != (shape := tuple(self.shape())):
            raise ValueError(f"Cannot set {self}: got shape {source.shape}, but expected {shape}")
        if self._fields.allocation_type == _c_api.READ_ONLY_ALLOCATION:
            raise ValueError(f"Cannot set {self}: it is a constant")

    def _write_strings(self, value: ArrayLike) -> None:
        # As objects, bytes keep the NULs at their ends.
        source = np.asarray(value, object)
        self._expect_writable(source)
        try:
            packed = _strings.pack(source)
        except ValueError as problem:
            raise ValueError(f"Cannot set {self}: {problem}") from None
        if _c_api.library().TfLiteTensorCopyFromBuffer(self._fields, packed, len(packed)):
            raise MemoryError

    def write(self, value: ArrayLike) -> None:
        if self._type is np.bytes_:
            self._write_strings(value)
            return
        source = np.asarray(value)
        if source.dtype != self._dtype and source.dtype.newbyteorder() != self._dtype:
            raise ValueError(f"Cannot set {self}: got {source.dtype}, but expected {self._dtype}")
        target = self.view(self.memory())
        self._expect_writable(source)
        target[...] = source
