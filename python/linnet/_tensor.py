# SPDX-License-Identifier: Apache-2.0
"""A tensor as NumPy sees it, in all the cases that the native module leaves to Python."""

import math
from typing import TYPE_CHECKING, Any, TypedDict

import numpy as np
from numpy.typing import ArrayLike, NDArray

from linnet import _native, _strings

if TYPE_CHECKING:
    from linnet._native import Description

# By TfLiteType.
PLAIN_TYPES: dict[int, type[np.generic]] = {
    1: np.float32,
    2: np.int32,
    3: np.uint8,
    4: np.int64,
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
}
# As in LiteRT, 2-bit and 4-bit values are described as bytes.
_TYPES: dict[int, type[np.generic]] = PLAIN_TYPES | {5: np.bytes_, 18: np.int8, 20: np.int8}
_BFLOAT16 = 19


class QuantizationParameters(TypedDict):
    scales: NDArray[np.floating[Any]]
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


def _with_arrays(sparsity: dict[str, Any]) -> dict[str, Any]:
    def convert(key: str, value: Any) -> Any:
        if key == "dim_metadata":
            return [_with_arrays(level) for level in value]
        return np.array(value, np.int32) if isinstance(value, list) else value

    return {key: convert(key, value) for key, value in sparsity.items()}


class Tensor:
    """A snapshot of a tensor's description. It stays valid while the session's lock is held."""

    def __init__(
        self,
        session: _native.Session,
        index: int,
        subgraph: int = 0,
        facts: "Description | None" = None,
    ) -> None:
        if not -(2**31) <= index < 2**31:
            raise ValueError(f"There is no tensor {index}")
        self._session, self.index, self._subgraph = session, index, subgraph
        self._facts = facts = facts or session.describe(index, subgraph)
        self.name = facts["name"]
        self.shape = tuple(facts["shape"])
        self.shape_signature = tuple(facts["shape_signature"]) or self.shape
        self.bytes = facts["bytes"]
        self.type = _TYPES.get(facts["type"], np.object_)
        if facts["type"] == _BFLOAT16:
            # NumPy knows the name once the program has imported ml_dtypes.
            self.type = np.sctypeDict.get("bfloat16", np.object_)
        self.dtype = np.dtype(self.type)

    def __str__(self) -> str:
        return f"tensor {self.index} ({self.name!r})"

    def _per_block(self, index: int, otherwise: NDArray[Any]) -> NDArray[Any]:
        """Blockwise scales and zero points are tensors. LiteRT omits those of a `block_shape`."""
        if index >= 0 and self._facts["block_size"] > 0:
            tensor = Tensor(self._session, index, self._subgraph)
            if tensor._facts["is_constant"] and tensor._fits_numpy():
                return tensor.view().flatten()
        return otherwise

    def details(self) -> TensorDetails:
        facts = self._facts
        scales = self._per_block(facts["scales_tensor"], np.array(facts["scales"], np.float32))
        zero_points = self._per_block(facts["zero_points_tensor"], np.array(facts["zero_points"]))
        return {
            "name": self.name,
            "index": self.index,
            "shape": np.array(self.shape, np.int32),
            "shape_signature": np.array(self.shape_signature, np.int32),
            "dtype": self.type,
            "quantization": (facts["scale"], facts["zero_point"]),
            "quantization_parameters": {
                "scales": scales,
                "zero_points": zero_points.astype(np.int32),
                "quantized_dimension": facts["quantized_dimension"],
                "block_size": facts["block_size"],
            },
            "sparsity_parameters": _with_arrays(facts["sparsity"]),
        }

    def is_intermediate(self) -> bool:
        """Whether it has been fused away, and the library must be asked to keep it."""
        is_stored = self._facts["is_constant"] or self._facts["is_variable"]
        return not is_stored and not self._session.is_shown(self.index, self._subgraph)

    def allows_shape(self, shape: list[int] | tuple[int, ...]) -> bool:
        """Whether `shape` changes only dimensions that the model declares as dynamic."""
        allowed = self.shape_signature
        return len(allowed) == len(shape) and all(
            fixed in (-1, size) for fixed, size in zip(allowed, shape, strict=True)
        )

    def expect_allowed(self, shape: list[int]) -> None:
        if not self.allows_shape(shape):
            allowed = list(self.shape_signature)
            raise RuntimeError(f"Cannot resize {self}: {shape} does not fit {allowed}")

    def expect_bindable(self, array: NDArray[Any]) -> None:
        if array.dtype != self.dtype or not array.flags.carray:
            raise ValueError(
                f"Cannot bind {self}: it needs a writable, C-contiguous array of {self.dtype}"
            )

    def _memory(self, dtype: np.dtype[Any], shape: tuple[int, ...]) -> NDArray[Any]:
        if not self._facts["has_data"]:
            raise ValueError(f"{self} has no data. It gets that from allocate_tensors().")
        return self._session.view(self.index, self._subgraph, dtype, shape)

    def _fits_numpy(self) -> bool:
        size = math.prod(self.shape) * self.dtype.itemsize
        return self.dtype.kind not in "OS" and size == self.bytes

    def view(self) -> NDArray[Any]:
        if not self._fits_numpy():
            raise ValueError(f"{self} is stored in a form that NumPy lacks")
        return self._memory(self.dtype, self.shape)

    def read(self) -> NDArray[Any]:
        if self.type is np.bytes_:
            return _strings.unpack(
                self._memory(np.dtype(np.uint8), (self.bytes,)).tobytes(), self.shape
            )
        # Indexing turns an array of no dimensions into a scalar, as LiteRT does.
        array = self.view().copy()
        return array if array.ndim else array[()]

    def _expect_writable(self, source: NDArray[Any]) -> None:
        if source.shape != self.shape:
            raise ValueError(
                f"Cannot set {self}: got shape {source.shape}, but expected {self.shape}"
            )
        if self._facts["is_constant"]:
            raise ValueError(f"Cannot set {self}: it is a constant")

    def _write_strings(self, value: ArrayLike) -> None:
        # As objects, bytes keep the NULs at their ends.
        source = np.asarray(value, object)
        self._expect_writable(source)
        try:
            packed = _strings.pack(source)
        except ValueError as problem:
            raise ValueError(f"Cannot set {self}: {problem}") from None
        self._session.write_strings(self.index, self._subgraph, packed)

    def write(self, value: ArrayLike) -> None:
        if self.is_intermediate():
            raise ValueError(f"Cannot set {self}: the model computes it")
        if self.type is np.bytes_:
            self._write_strings(value)
            return
        source = np.asarray(value)
        if source.dtype != self.dtype and source.dtype.newbyteorder() != self.dtype:
            raise ValueError(f"Cannot set {self}: got {source.dtype}, but expected {self.dtype}")
        self._expect_writable(source)
        self.view()[...] = source
