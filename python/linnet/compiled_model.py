# SPDX-License-Identifier: Apache-2.0
"""A stand-in for `ai_edge_litert.compiled_model`."""

import os
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

from linnet import _native
from linnet._options import (
    CpuKernelMode,
    CpuOptions,
    Environment,
    EnvironmentOptions,
    GpuOptions,
    HardwareAccelerator,
    IntelOpenVinoOptions,
    Options,
    QualcommOptions,
)
from linnet._session import Path, c_shape, c_text, lend, open_session
from linnet._tensor import Tensor
from linnet._tensor_buffer import TensorBuffer

__all__ = [
    "CompiledModel",
    "CpuKernelMode",
    "CpuOptions",
    "Environment",
    "EnvironmentOptions",
    "GpuOptions",
    "HardwareAccelerator",
    "IntelOpenVinoOptions",
    "Options",
    "QualcommOptions",
    "TensorBuffer",
]

_PLACEHOLDER_KEY = "<placeholder signature>"
_HOST_MEMORY = 1


class _Signature:
    """Runs one signature, with the caller's buffers as its tensors' custom allocations."""

    def __init__(self, session: _native.Session, key: str) -> None:
        self._session, self.key = session, key
        self._runner = _native.Runner(session, c_text(key))
        self.inputs, self.outputs = list(self._runner.inputs), list(self._runner.outputs)
        # The arrays that currently serve as the memory of the inputs, and then of the outputs.
        self._lent: list[object] = [None] * (len(self.inputs) + len(self.outputs))

    def tensor(self, name: str, is_input: bool) -> Tensor:
        indices = self._runner.inputs if is_input else self._runner.outputs
        if name not in indices:
            raise RuntimeError(f"Signature {self.key!r} has {list(indices)}, but no {name!r}")
        with self._session:
            if not is_input:
                self._runner.allocate()
            return Tensor(self._session, indices[name], self._runner.subgraph)

    def resize(self, name: str, shape: list[int]) -> None:
        """Resizes an input, and detaches all buffers, since they may not fit the new shapes."""
        with self._session:
            self._runner.resize(c_text(name), shape)
            for position, each in enumerate(self.inputs + self.outputs):
                if self._lent[position] is not None:
                    self._runner.lend(c_text(each), position < len(self.inputs), 0, 0)
                    self._lent[position] = None

    def _fit(self, name: str, buffer: TensorBuffer) -> None:
        tensor, array = self.tensor(name, True), buffer._memory()
        if array.shape != tensor.shape and tensor.allows_shape(array.shape):
            self.resize(name, list(array.shape))
        elif array.nbytes != tensor.bytes:
            raise RuntimeError(f"A buffer of shape {array.shape} does not fit {tensor}")

    def _lend(self, buffers: Sequence[TensorBuffer]) -> None:
        first_output = len(self.inputs)
        for position, name in enumerate(self.inputs):
            if buffers[position]._array is not self._lent[position]:
                self._fit(name, buffers[position])
        for position, name in enumerate(self.inputs + self.outputs):
            array, is_input = buffers[position]._memory(), position < first_output
            if array is self._lent[position]:
                continue
            index = (self._runner.inputs if is_input else self._runner.outputs)[name]
            tensor = Tensor(self._session, index, self._runner.subgraph)
            if array.dtype != tensor.dtype or not (is_input or array.flags.writeable):
                raise RuntimeError(f"{tensor} needs a writable buffer of {tensor.dtype}")
            lend(self._session, self._runner, name, is_input, array)
            self._lent[position] = array
        self._runner.allocate()

    def run(self, inputs: Sequence[TensorBuffer], outputs: Sequence[TensorBuffer]) -> None:
        if len(inputs) != len(self.inputs) or len(outputs) != len(self.outputs):
            raise RuntimeError(
                f"Signature {self.key!r} takes {self.inputs} and gives {self.outputs}"
            )
        buffers = [*inputs, *outputs]
        with self._session:
            for buffer, lent in zip(buffers, self._lent, strict=True):
                if buffer._array is not lent or lent is None:
                    self._lend(buffers)
                    break
            else:
                self._runner.allocate()
            self._runner.invoke()


class CompiledModel:
    """Runs a .tflite model on the caller's buffers. `from_file` and `from_buffer` make it."""

    def __init__(
        self,
        source: Path | bytes,
        hardware_accel: HardwareAccelerator | None,
        environment: Environment | None,
        options: Options | None,
    ) -> None:
        if options is not None and hardware_accel is not None:
            raise ValueError("Give either `options` or `hardware_accel`")
        cpu = (options or Options()).cpu_options
        is_reference = cpu.kernel_mode == CpuKernelMode.REFERENCE
        try:
            session = open_session(source, max(cpu.num_threads, 0), uses_reference=is_reference)
        except ValueError as problem:
            raise RuntimeError(str(problem)) from None
        keys = session.signature_keys() or [_PLACEHOLDER_KEY]
        self._signatures = [_Signature(session, key) for key in keys]
        self.environment = environment or Environment()

    @classmethod
    def from_file(
        cls,
        model_path: Path,
        hardware_accel: HardwareAccelerator | None = None,
        environment: Environment | None = None,
        options: Options | None = None,
    ) -> "CompiledModel":
        return cls(os.fsdecode(model_path), hardware_accel, environment, options)

    @classmethod
    def from_buffer(
        cls,
        model_data: bytes | bytearray | memoryview,
        hardware_accel: HardwareAccelerator | None = None,
        environment: Environment | None = None,
        options: Options | None = None,
    ) -> "CompiledModel":
        return cls(bytes(model_data), hardware_accel, environment, options)

    def close(self) -> None:
        self._signatures = []

    def __enter__(self) -> "CompiledModel":
        return self

    def __exit__(self, *_exception: object) -> None:
        self.close()

    def _at(self, index: int) -> _Signature:
        if not 0 <= index < len(self._signatures):
            raise RuntimeError(
                f"There is no signature {index}; the count is {len(self._signatures)}"
            )
        return self._signatures[index]

    def _named(self, key: str) -> _Signature:
        if (index := self.get_signature_index(key)) < 0:
            raise RuntimeError(f"The signatures are {list(self.get_signature_list())}, not {key!r}")
        return self._signatures[index]

    def _tensor_at(self, signature_index: int, position: int, is_input: bool) -> tuple[str, Tensor]:
        signature = self._at(signature_index)
        names = signature.inputs if is_input else signature.outputs
        if not 0 <= position < len(names):
            raise RuntimeError(f"Signature {signature.key!r} has {names}, so none at {position}")
        return names[position], signature.tensor(names[position], is_input)

    def get_signature_list(self) -> dict[str, dict[str, list[str]]]:
        return {
            each.key: {"inputs": each.inputs[:], "outputs": each.outputs[:]}
            for each in self._signatures
        }

    def get_signature_by_index(self, index: int) -> dict[str, Any]:
        key = self._at(index).key
        return {"key": key, **self.get_signature_list()[key]}

    def get_num_signatures(self) -> int:
        return len(self._signatures)

    def get_signature_index(self, key: str) -> int:
        """Returns -1 for an unknown key."""
        return next((i for i, each in enumerate(self._signatures) if each.key == key), -1)

    @staticmethod
    def _details(signature: _Signature, names: Iterable[str], is_input: bool) -> dict[str, Any]:
        tensors = {name: signature.tensor(name, is_input) for name in names}
        return {
            name: {
                "name": tensor.name,
                "index": tensor.index,
                "dtype": tensor.dtype.name,
                "shape": list(tensor.shape),
            }
            for name, tensor in tensors.items()
        }

    def get_input_tensor_details(self, signature_key: str) -> dict[str, Any]:
        signature = self._named(signature_key)
        return self._details(signature, signature.inputs, True)

    def get_output_tensor_details(self, signature_key: str) -> dict[str, Any]:
        signature = self._named(signature_key)
        return self._details(signature, signature.outputs, False)

    def get_input_buffer_requirements(
        self, input_index: int, signature_index: int = 0
    ) -> dict[str, Any]:
        _, tensor = self._tensor_at(signature_index, input_index, True)
        return {"buffer_size": tensor.bytes, "supported_types": [_HOST_MEMORY]}

    def get_output_buffer_requirements(
        self, output_index: int, signature_index: int = 0
    ) -> dict[str, Any]:
        _, tensor = self._tensor_at(signature_index, output_index, False)
        return {"buffer_size": tensor.bytes, "supported_types": [_HOST_MEMORY]}

    def is_fully_accelerated(self) -> bool:
        """Always true: LiteRT counts XNNPACK as an accelerator, and Linnet takes its place."""
        return True

    @staticmethod
    def _buffer(signature: _Signature, name: str, is_input: bool) -> TensorBuffer:
        tensor = signature.tensor(name, is_input)
        if tensor.dtype.kind in "OS":
            raise RuntimeError(f"A buffer cannot hold the elements of {tensor}")
        return TensorBuffer._zeros(tensor.shape, tensor.dtype, tensor.bytes)

    def create_input_buffer_by_name(self, signature_key: str, input_name: str) -> TensorBuffer:
        return self._buffer(self._named(signature_key), input_name, True)

    def create_output_buffer_by_name(self, signature_key: str, output_name: str) -> TensorBuffer:
        return self._buffer(self._named(signature_key), output_name, False)

    def create_input_buffers(self, signature_index: int) -> list[TensorBuffer]:
        signature = self._at(signature_index)
        return [self._buffer(signature, name, True) for name in signature.inputs]

    def create_output_buffers(self, signature_index: int) -> list[TensorBuffer]:
        signature = self._at(signature_index)
        return [self._buffer(signature, name, False) for name in signature.outputs]

    def resize_input_tensor(
        self, input_index: int, dims: Sequence[int], signature_index: int = 0, strict: bool = True
    ) -> None:
        """With `strict`, only the dimensions that the model leaves open may change."""
        (name, tensor), shape = self._tensor_at(signature_index, input_index, True), c_shape(dims)
        if strict:
            tensor.expect_allowed(shape)
        self._at(signature_index).resize(name, shape)

    def resize_input_tensor_by_name(
        self, signature_key: str, input_name: str, dims: Sequence[int], strict: bool = True
    ) -> None:
        index = self.get_signature_index(signature_key)
        if index < 0 or input_name not in (names := self._signatures[index].inputs):
            raise ValueError(f"There is no signature {signature_key!r} with input {input_name!r}")
        self.resize_input_tensor(names.index(input_name), dims, index, strict)

    def run_by_name(
        self,
        signature_key: str,
        input_map: Mapping[str, TensorBuffer],
        output_map: Mapping[str, TensorBuffer],
    ) -> None:
        signature = self._named(signature_key)
        signature.run(
            [input_map[name] for name in signature.inputs if name in input_map],
            [output_map[name] for name in signature.outputs if name in output_map],
        )

    def run_by_index(
        self,
        signature_index: int,
        input_buffers: Sequence[TensorBuffer],
        output_buffers: Sequence[TensorBuffer],
    ) -> None:
        self._at(signature_index).run(input_buffers, output_buffers)
