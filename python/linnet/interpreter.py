"""A stand-in for `ai_edge_litert.interpreter` and `tflite_runtime.interpreter`."""

import enum
import operator
import os
from collections.abc import Callable, Mapping, Sequence
from ctypes import Array, c_int
from typing import Any, SupportsIndex

import numpy as np
from numpy.typing import ArrayLike, NDArray

from linnet import _c_api
from linnet._delegate import Delegate, load_delegate
from linnet._paths import delegate_path
from linnet._session import Session, delete_with
from linnet._tensor import Tensor, TensorDetails

__all__ = [
    "Delegate",
    "Interpreter",
    "OpResolverType",
    "SignatureRunner",
    "TensorDetails",
    "load_delegate",
]

_INT_MAX = 2**31 - 1


class OpResolverType(enum.Enum):
    """BUILTIN_REF runs the model on the reference device. The others are all alike."""

    AUTO = 0
    BUILTIN = 1
    BUILTIN_REF = 2
    BUILTIN_WITHOUT_DEFAULT_DELEGATES = 3


def _c_shape(shape: ArrayLike) -> "Array[c_int]":
    sizes = np.asarray(shape)
    if sizes.ndim != 1 or not all(abs(size) <= _INT_MAX for size in sizes.tolist()):
        raise ValueError(f"A shape is a list of 32-bit integers, not {shape!r}")
    return (c_int * len(sizes))(*(int(size) for size in sizes))


def _c_text(text: str) -> bytes:
    return text.encode(errors="surrogateescape")


class SignatureRunner:
    """One of a model's named entry points. `Interpreter.get_signature_runner` makes it."""

    def __init__(self, session: Session, key: str) -> None:
        api = session.api
        self._session = session
        self._handle = session.found(
            api.TfLiteInterpreterGetSignatureRunner(session.handle, _c_text(key))
        )
        delete_with(self, api.TfLiteSignatureRunnerDelete, self._handle, session)
        signature = session.numbering.signatures[key]
        self._inputs = self._find(api.TfLiteSignatureRunnerGetInputTensor, signature.inputs)
        self._outputs = self._find(api.TfLiteSignatureRunnerGetOutputTensor, signature.outputs)

    def _find(self, get: Callable[..., Any], indices: dict[str, int]) -> dict[str, Tensor]:
        return {
            name: Tensor(self._session.found(get(self._handle, _c_text(name))).contents, index)
            for name, index in indices.items()
        }

    def _resize(self, name: str, sizes: Sequence[int]) -> None:
        resize, shape = self._session.api.TfLiteSignatureRunnerResizeInputTensor, _c_shape(sizes)
        self._session.run(resize, self._handle, _c_text(name), shape, len(shape))

    def _lend(
        self, function: Callable[..., int], tensor: Tensor, name: str, array: NDArray[Any]
    ) -> None:
        memory = _c_api.CustomAllocation(array.ctypes.data, array.nbytes)
        flags = _c_api.SKIP_ALIGNMENT_CHECK
        self._session.run(function, self._handle, _c_text(name), memory, flags)
        self._session.bound_arrays[tensor.handle()] = array

    def bind(self, inputs: Mapping[str, NDArray[Any]], outputs: Mapping[str, NDArray[Any]]) -> None:
        """Makes these arrays the memory of their tensors, so that `invoke` copies nothing.

        An array that is both an input and an output is updated in place, and signatures may share
        one. Inputs are resized to fit. LiteRT lacks this method and `invoke`.
        """
        session, api = self._session, self._session.api
        for arrays, tensors in (inputs, self._inputs), (outputs, self._outputs):
            for name, array in arrays.items():
                if name not in tensors:
                    raise ValueError(f"The signature has {list(tensors)}, but no {name!r}")
                tensors[name].expect_bindable(array)
        lend_input = api.TfLiteSignatureRunnerSetCustomAllocationForInputTensor
        lend_output = api.TfLiteSignatureRunnerSetCustomAllocationForOutputTensor
        with session.lock:
            for name, array in inputs.items():
                self._resize(name, array.shape)
                self._lend(lend_input, self._inputs[name], name, array)
            for name, array in outputs.items():
                self._lend(lend_output, self._outputs[name], name, array)
            session.run(api.TfLiteSignatureRunnerAllocateTensors, self._handle)

    def invoke(self) -> None:
        """Runs on the arrays that `bind` was given."""
        self._session.run(self._session.api.TfLiteSignatureRunnerInvoke, self._handle)

    def __call__(self, /, **inputs: ArrayLike) -> dict[str, NDArray[Any]]:
        """Resizes the inputs to fit these values, runs, and returns copies of the outputs."""
        if inputs.keys() != self._inputs.keys():
            raise ValueError(f"The signature takes {list(self._inputs)}, not {list(inputs)}")
        session, api = self._session, self._session.api
        with session.lock:
            for name, value in inputs.items():
                self._resize(name, np.shape(value))
            session.run(api.TfLiteSignatureRunnerAllocateTensors, self._handle)
            for name, value in inputs.items():
                self._inputs[name].write(value)
            session.run(api.TfLiteSignatureRunnerInvoke, self._handle)
            return {name: tensor.read() for name, tensor in self._outputs.items()}

    def get_input_details(self) -> dict[str, TensorDetails]:
        with self._session.lock:
            return {name: tensor.details() for name, tensor in self._inputs.items()}

    def get_output_details(self) -> dict[str, TensorDetails]:
        with self._session.lock:
            return {name: tensor.details() for name, tensor in self._outputs.items()}


class Interpreter:
    """Runs a .tflite model. Other Python threads go on meanwhile.

    Without `num_threads`, LINNET_THREADS or the number of usable processors decides.
    """

    def __init__(
        self,
        model_path: str | os.PathLike[str] | None = None,
        model_content: bytes | bytearray | memoryview | None = None,
        experimental_delegates: Sequence[Delegate] | None = None,
        num_threads: int | None = None,
        experimental_op_resolver_type: OpResolverType = OpResolverType.AUTO,
        experimental_preserve_all_tensors: bool = False,
        # These tune LiteRT's own delegates and storage, and have no effect.
        experimental_disable_delegate_clustering: bool = False,
        experimental_default_delegate_latest_features: bool = False,
        experimental_compress_quantization_zero_points: bool = False,
        experimental_disable_delegate_node_fusion: bool = False,
        experimental_force_delegate_node_profiling: bool = False,
    ) -> None:
        source: str | bytes
        if model_path and not model_content:
            source = os.fsdecode(model_path)
        elif model_content and not model_path:
            source = bytes(model_content)
        else:
            raise ValueError("Give either `model_path` or `model_content`")
        if num_threads is not None and not (
            isinstance(num_threads, int) and 1 <= num_threads <= _INT_MAX
        ):
            raise ValueError(f"`num_threads` must be a positive int, not {num_threads!r}")
        if experimental_preserve_all_tensors:
            raise ValueError(
                "Linnet fuses intermediate tensors away, and cannot preserve them; "
                "`nn-bench MODEL --verify` checks each layer"
            )
        delegates = list(experimental_delegates or ())
        if OpResolverType(experimental_op_resolver_type) is OpResolverType.BUILTIN_REF:
            delegates.insert(0, Delegate(delegate_path(), {"devices": "nnapi-reference"}))
        self._session = Session(source, num_threads, delegates)
        self._numbering = self._session.numbering
        self._tensors: dict[int, Tensor] = {}

    def _tensor(self, tensor_index: SupportsIndex, subgraph_index: int = 0) -> Tensor:
        if subgraph_index != 0:
            raise ValueError("Only subgraph 0 shows its tensors; use a signature runner for others")
        index, session = operator.index(tensor_index), self._session
        if index not in self._tensors:
            count = self._numbering.tensor_count
            if not 0 <= index < count:
                raise ValueError(f"There is no tensor {index}; the model has {count}")
            fields = session.found(session.api.TfLiteInterpreterGetTensor(session.handle, index))
            self._tensors[index] = Tensor(fields.contents, index)
        return self._tensors[index]

    def _details(self, indices: Sequence[int], subgraph_index: int = 0) -> list[TensorDetails]:
        with self._session.lock:
            return [self._tensor(index, subgraph_index).details() for index in indices]

    def get_input_details(self) -> list[TensorDetails]:
        return self._details(self._numbering.inputs)

    def get_output_details(self) -> list[TensorDetails]:
        return self._details(self._numbering.outputs)

    def get_tensor_details(self, subgraph_index: int = 0) -> list[TensorDetails]:
        """Describes every tensor of the main subgraph. Intermediates keep the file's shapes."""
        return self._details(range(self._numbering.tensor_count), subgraph_index)

    def num_subgraphs(self) -> int:
        return self._numbering.subgraph_count

    def resize_tensor_input(
        self, input_index: SupportsIndex, tensor_size: ArrayLike, strict: bool = False
    ) -> None:
        """Gives the input with this tensor index a new shape. `allocate_tensors` must follow.

        With `strict`, only the dimensions that the model leaves open may change.
        """
        session, shape = self._session, _c_shape(tensor_size)
        with session.lock:
            tensor = self._tensor(input_index)
            if input_index not in self._numbering.inputs:
                raise ValueError(f"Cannot resize {tensor}: it is not an input")
            allowed = tensor.shape_signature()
            if strict and (
                len(allowed) != len(shape)
                or any(fixed not in (-1, size) for fixed, size in zip(allowed, shape, strict=True))
            ):
                raise RuntimeError(f"Cannot resize {tensor}: {shape[:]} does not fit {allowed}")
            position = self._numbering.inputs.index(operator.index(input_index))
            resize = session.api.TfLiteInterpreterResizeInputTensor
            session.run(resize, session.handle, position, shape, len(shape))

    def allocate_tensors(self) -> None:
        """Compiles the model for its inputs' present shapes."""
        self._session.run(self._session.api.TfLiteInterpreterAllocateTensors, self._session.handle)

    def set_tensor(self, tensor_index: SupportsIndex, value: ArrayLike) -> None:
        """Copies in a value of the tensor's own type and shape."""
        with self._session.lock:
            self._tensor(tensor_index).write(value)

    def invoke(self) -> None:
        self._session.run(self._session.api.TfLiteInterpreterInvoke, self._session.handle)

    def get_tensor(self, tensor_index: SupportsIndex, subgraph_index: int = 0) -> NDArray[Any]:
        """A copy of an input, an output or a constant."""
        with self._session.lock:
            return self._tensor(tensor_index, subgraph_index).read()

    def tensor(self, tensor_index: SupportsIndex) -> Callable[[], NDArray[Any]]:
        """A function that gives the tensor's own memory as an array.

        While such an array lives, the interpreter refuses to resize, allocate or invoke.
        """

        def view() -> NDArray[Any]:
            with self._session.lock:
                tensor = self._tensor(tensor_index)
                memory = tensor.memory(owner=self._session)
                self._session.views.add(memory)
                return tensor.view(memory)

        return view

    def reset_all_variables(self) -> None:
        """Returns the state of recurrent layers to zero."""
        session = self._session
        with session.lock:
            session.check(session.api.TfLiteInterpreterResetVariableTensors(session.handle))

    def get_signature_list(self) -> dict[str, dict[str, list[str]]]:
        """The names of each signature's "inputs" and "outputs"."""
        return {
            key: {"inputs": list(signature.inputs), "outputs": list(signature.outputs)}
            for key, signature in self._numbering.signatures.items()
        }

    def get_signature_runner(self, signature_key: str | None = None) -> SignatureRunner:
        """The key may be left out if the model has just one signature."""
        keys = list(self._numbering.signatures)
        if signature_key is None and len(keys) == 1:
            signature_key = keys[0]
        if signature_key is None or signature_key not in keys:
            raise ValueError(
                f"The model's signatures are {keys}; {signature_key!r} is none of them"
            )
        with self._session.lock:
            return SignatureRunner(self._session, signature_key)
