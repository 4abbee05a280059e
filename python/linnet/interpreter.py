# SPDX-License-Identifier: Apache-2.0
"""A stand-in for `ai_edge_litert.interpreter` and `tflite_runtime.interpreter`."""

import enum
import operator
import os
from collections.abc import Callable, Mapping, Sequence
from typing import Any, SupportsIndex

import numpy as np
from numpy.typing import ArrayLike, NDArray

from linnet import _native
from linnet._delegate import Delegate, load_delegate
from linnet._session import INT_MAX, c_shape, c_text, lend, open_session
from linnet._tensor import Tensor, TensorDetails

__all__ = [
    "Delegate",
    "Interpreter",
    "InterpreterWithCustomOps",
    "OpResolverType",
    "SignatureRunner",
    "TensorDetails",
    "load_delegate",
]


class OpResolverType(enum.Enum):
    """BUILTIN_REF runs the model on the reference device.

    It and BUILTIN_WITHOUT_DEFAULT_DELEGATES preserve all tensors, since programs choose them to
    read intermediate ones.
    """

    AUTO = 0
    BUILTIN = 1
    BUILTIN_REF = 2
    BUILTIN_WITHOUT_DEFAULT_DELEGATES = 3


class SignatureRunner:
    """One of a model's named entry points. `Interpreter.get_signature_runner` makes it."""

    def __init__(self, interpreter: "Interpreter", signature_key: str) -> None:
        self._session = interpreter._session
        self._try_write, self._try_read = interpreter._try_write, interpreter._try_read
        self._runner = _native.Runner(self._session, c_text(signature_key))
        self._subgraph_index = self._runner.subgraph
        self._inputs, self._outputs = self._runner.inputs, self._runner.outputs

    def _tensor(self, index: int) -> Tensor:
        return Tensor(self._session, index, self._subgraph_index)

    def bind(self, inputs: Mapping[str, NDArray[Any]], outputs: Mapping[str, NDArray[Any]]) -> None:
        """Makes these arrays the memory of their tensors, so that `invoke` copies nothing.

        An array that is both an input and an output is updated in place, and signatures may share
        one. Inputs are resized to fit. LiteRT lacks this method and `invoke`.
        """
        with self._session:
            for arrays, indices in (inputs, self._inputs), (outputs, self._outputs):
                for name, array in arrays.items():
                    if name not in indices:
                        raise ValueError(f"The signature has {list(indices)}, but no {name!r}")
                    self._tensor(indices[name]).expect_bindable(array)
            for name, array in inputs.items():
                self._runner.resize(c_text(name), list(array.shape))
                lend(self._session, self._runner, name, True, array)
            for name, array in outputs.items():
                lend(self._session, self._runner, name, False, array)
            self._runner.allocate()

    def invoke(self) -> None:
        """Runs on the arrays that `bind` was given."""
        self._runner.invoke()
        # The caller may change the bound arrays at any time.
        self._session.has_new_inputs = True

    def _resize_and_write(self, inputs: Mapping[str, ArrayLike]) -> None:
        for name, value in inputs.items():
            self._runner.resize(c_text(name), list(np.shape(value)))
        self._runner.allocate()
        for name, value in inputs.items():
            if not self._try_write(self._inputs[name], value, self._subgraph_index):
                self._tensor(self._inputs[name]).write(value)

    def __call__(self, /, **inputs: ArrayLike) -> dict[str, NDArray[Any]]:
        """Resizes the inputs to fit these values, runs, and returns copies of the outputs."""
        if inputs.keys() != self._inputs.keys():
            raise ValueError(f"The signature takes {list(self._inputs)}, not {list(inputs)}")
        session, subgraph = self._session, self._subgraph_index
        with session:
            for name, value in inputs.items():
                if not self._try_write(self._inputs[name], value, subgraph):
                    self._resize_and_write(inputs)
                    break
            else:
                self._runner.allocate()
            self._runner.invoke()
            results = {}
            for name, index in self._outputs.items():
                array = self._try_read(index, subgraph)
                results[name] = self._tensor(index).read() if array is None else array
            return results

    def get_input_details(self) -> dict[str, TensorDetails]:
        return {name: self._tensor(index).details() for name, index in self._inputs.items()}

    def get_output_details(self) -> dict[str, TensorDetails]:
        return {name: self._tensor(index).details() for name, index in self._outputs.items()}


class Interpreter:
    """Runs a .tflite model. It releases the GIL while it runs.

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
            isinstance(num_threads, int) and 1 <= num_threads <= INT_MAX
        ):
            raise ValueError(f"`num_threads` must be a positive int, not {num_threads!r}")
        # It may be a member of LiteRT's own enumeration.
        choice = experimental_op_resolver_type
        resolver = OpResolverType(choice.value if isinstance(choice, enum.Enum) else choice)
        uses_reference = resolver is OpResolverType.BUILTIN_REF
        self._preserves_all_tensors = bool(
            experimental_preserve_all_tensors
            or uses_reference
            or resolver is OpResolverType.BUILTIN_WITHOUT_DEFAULT_DELEGATES
        )
        self._compresses_zero_points = experimental_compress_quantization_zero_points
        delegates = experimental_delegates or ()
        self._session = open_session(
            source, num_threads, delegates, self._preserves_all_tensors, uses_reference
        )
        self._try_write, self._try_read, self._try_view, self._invoke = self._session.shortcuts()

    @property
    def experimental_compress_quantization_zero_points(self) -> bool:
        return self._compresses_zero_points

    def _get_tensor_details(
        self, tensor_index: SupportsIndex, subgraph_index: int = 0
    ) -> TensorDetails:
        return Tensor(self._session, operator.index(tensor_index), subgraph_index).details()

    def get_input_details(self) -> list[TensorDetails]:
        return [self._get_tensor_details(index) for index in self._session.inputs()]

    def get_output_details(self) -> list[TensorDetails]:
        return [self._get_tensor_details(index) for index in self._session.outputs()]

    def get_tensor_details(self, subgraph_index: int = 0) -> list[TensorDetails]:
        """Describes every tensor of a subgraph, except those that a kernel left untyped."""
        return [
            Tensor(self._session, index, subgraph_index, facts).details()
            for index, facts in enumerate(self._session.describe_all(subgraph_index))
            if facts["type"]
        ]

    def _get_ops_details(self) -> list[dict[str, Any]]:
        types = {details["index"]: details["dtype"] for details in self.get_tensor_details()}
        return [
            {
                "index": index,
                "op_name": name,
                "inputs": np.array(inputs, np.int32),
                "outputs": np.array(outputs, np.int32),
                "operand_types": [types[each] for each in inputs if each in types],
                "result_types": [types[each] for each in outputs if each in types],
            }
            for index, (name, inputs, outputs) in enumerate(self._session.nodes())
        ]

    def _get_op_details(self, op_index: int) -> dict[str, Any]:
        return self._get_ops_details()[op_index]

    def num_subgraphs(self) -> int:
        return self._session.subgraph_count()

    def resize_tensor_input(
        self, input_index: SupportsIndex, tensor_size: ArrayLike, strict: bool = False
    ) -> None:
        """Gives the input with this tensor index a new shape. `allocate_tensors` must follow.

        With `strict`, only the dimensions that the model leaves open may change.
        """
        index, shape = operator.index(input_index), c_shape(tensor_size)
        with self._session:
            if strict:
                Tensor(self._session, index).expect_allowed(shape)
            self._session.resize(index, shape)

    def allocate_tensors(self) -> None:
        """Compiles the model for its inputs' present shapes."""
        self._session.allocate()

    def set_tensor(self, tensor_index: SupportsIndex, value: ArrayLike) -> None:
        """Copies in a value of the tensor's own type and shape."""
        if not self._try_write(tensor_index, value, 0):
            with self._session:
                Tensor(self._session, operator.index(tensor_index)).write(value)

    def invoke(self) -> None:
        self._invoke()

    def _with_value(self, tensor_index: SupportsIndex, subgraph: int) -> Tensor:
        session, index = self._session, operator.index(tensor_index)
        tensor = Tensor(session, index, subgraph)
        if not tensor.is_intermediate():
            return tensor
        if session.has_new_inputs and not self._preserves_all_tensors:
            raise ValueError(
                f"{tensor} has been fused away. Ask for it straight after invoke(), or pass "
                "experimental_preserve_all_tensors=True."
            )
        session.keep(index, subgraph)
        return Tensor(session, index, subgraph)

    def get_tensor(self, tensor_index: SupportsIndex, subgraph_index: int = 0) -> NDArray[Any]:
        """A copy. The first request for an intermediate tensor compiles and runs once more."""
        array = self._try_read(tensor_index, subgraph_index)
        if array is not None:
            return array
        with self._session:
            return self._with_value(tensor_index, subgraph_index).read()

    def tensor(self, tensor_index: SupportsIndex) -> Callable[[], NDArray[Any]]:
        """A function that gives the tensor's own memory as an array.

        While such an array lives, the interpreter refuses to resize, allocate or invoke.
        """

        def view() -> "NDArray[Any]":  # Quoted, or each call of tensor() would evaluate it.
            array = self._try_view(tensor_index)
            if array is not None:
                return array
            with self._session:
                return self._with_value(tensor_index, 0).view()

        return view

    def reset_all_variables(self) -> None:
        """Returns the state of recurrent layers to zero."""
        self._session.reset_variables()

    def _get_full_signature_list(self) -> dict[str, dict[str, dict[str, int]]]:
        runners = {key: SignatureRunner(self, key) for key in self._session.signature_keys()}
        return {
            key: {"inputs": runner._inputs, "outputs": runner._outputs}
            for key, runner in runners.items()
        }

    def get_signature_list(self) -> dict[str, dict[str, list[str]]]:
        """The names of each signature's "inputs" and "outputs"."""
        return {
            key: {side: list(indices) for side, indices in signature.items()}
            for key, signature in self._get_full_signature_list().items()
        }

    def get_signature_runner(self, signature_key: str | None = None) -> SignatureRunner:
        """The key may be left out if the model has just one signature."""
        keys = self._session.signature_keys()
        if signature_key is None and len(keys) == 1:
            signature_key = keys[0]
        if signature_key is None or signature_key not in keys:
            raise ValueError(
                f"The model's signatures are {keys}; {signature_key!r} is none of them"
            )
        return SignatureRunner(self, signature_key)


class InterpreterWithCustomOps(Interpreter):
    """Registerers are compiled against Google's C++ classes, so only an empty list will do."""

    def __init__(self, custom_op_registerers: Sequence[object] | None = None, **options: Any):
        if custom_op_registerers:
            raise ValueError(
                "Linnet cannot call `custom_op_registerers`. Use a delegate that has the "
                "operators, or keep LiteRT and load linnet.delegate_path()."
            )
        super().__init__(**options)
