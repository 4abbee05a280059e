# SPDX-License-Identifier: Apache-2.0
"""Makes the imports of Google's runtimes give Linnet.

`linnet-run` loads this file into every Python that it starts, by itself and before the package. So
it imports little, and nothing of the package until a program asks for a runtime.
"""

import importlib
import importlib.machinery
import importlib.util
import os
import sys

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Iterator, Sequence
    from importlib.machinery import ModuleSpec
    from importlib.metadata import Distribution, DistributionFinder
    from types import ModuleType
    from typing import Any

_PACKAGE = os.path.dirname(os.path.abspath(__file__))

# These imports give our modules, even if Google's are installed.
_RUNTIMES = {
    "tflite_runtime.interpreter": "linnet.interpreter",
    "ai_edge_litert.interpreter": "linnet.interpreter",
    "ai_edge_litert.compiled_model": "linnet.compiled_model",
    "ai_edge_litert.tensor_buffer": "linnet.compiled_model",
}
# These stand in only where Google's are not installed. The versions are those that we follow.
_VERSIONS = {"ai_edge_litert": "2.4.1", "tflite_runtime": "2.19.1"}
_OPTION_MODULES = {
    f"ai_edge_litert.{name}"
    for name in (
        "cpu_kernel_mode",
        "cpu_options",
        "environment",
        "gpu_options",
        "hardware_accelerator",
        "options",
    )
}


def _copy_names(ours: str, module: "ModuleType") -> None:
    source = importlib.import_module(ours)
    for name in source.__all__:
        setattr(module, name, getattr(source, name))


def _patch_tensorflow(tensorflow: "ModuleType") -> None:
    """Replaces tf.lite's Interpreter. The converter has imported the original, and keeps it."""
    ours = importlib.import_module("linnet.interpreter")
    lites = [getattr(tensorflow, "lite", None), sys.modules.get("tensorflow.lite")]
    lites += [getattr(each, "lite", None) for each in vars(tensorflow.compat).values()]
    places = [*lites, *(getattr(lite, "experimental", None) for lite in lites)]
    for place in [*places, sys.modules.get("tensorflow.lite.python.interpreter")]:
        for name in "Interpreter", "OpResolverType", "load_delegate":
            if hasattr(place, name):
                setattr(place, name, getattr(ours, name))


def _is_built_for_this_python() -> bool:
    spec = importlib.util.find_spec("linnet")
    folder = os.path.dirname(spec.origin) if spec and spec.origin else _PACKAGE
    module = os.path.join(folder, "_native" + importlib.machinery.EXTENSION_SUFFIXES[0])
    if not os.path.exists(module):
        print(f"linnet-run: install linnet-runtime for {sys.executable}", file=sys.stderr)
    return os.path.exists(module)


class _StandIn:
    """The loader of a module with our names, or of an empty package."""

    def __init__(self, ours: str | None) -> None:
        self._ours = ours

    def create_module(self, spec: "ModuleSpec") -> None:
        return None

    def exec_module(self, module: "ModuleType") -> None:
        if self._ours:
            _copy_names(self._ours, module)
        else:
            vars(module)["__version__"] = _VERSIONS[module.__name__]

    def spec(self, name: str) -> "ModuleSpec":
        loader: Any = self
        return importlib.machinery.ModuleSpec(name, loader, is_package=not self._ours)


class _FirstFinder:
    """First on sys.meta_path: replaces the runtime modules, and patches TensorFlow on import."""

    def find_spec(
        self, name: str, path: "Sequence[str] | None" = None, target: object = None
    ) -> "ModuleSpec | None":
        if (name not in _RUNTIMES and name != "tensorflow") or not _is_built_for_this_python():
            return None
        if name in _RUNTIMES:
            return _StandIn(_RUNTIMES[name]).spec(name)
        spec: Any = importlib.machinery.PathFinder.find_spec(name, path)
        if spec is None or spec.loader is None:
            return None
        execute = spec.loader.exec_module

        def execute_and_patch(module: "ModuleType") -> None:
            execute(module)
            _patch_tensorflow(sys.modules[name])

        spec.loader.exec_module = execute_and_patch
        return spec  # type: ignore[no-any-return]


class _LastFinder:
    """Last on sys.meta_path: supplies linnet and Google's packages if they are not installed."""

    def find_spec(
        self, name: str, path: "Sequence[str] | None" = None, target: object = None
    ) -> "ModuleSpec | None":
        if name == "linnet":
            return importlib.util.spec_from_file_location(name, _PACKAGE + "/__init__.py")
        if name in _VERSIONS:
            return _StandIn(None).spec(name)
        return _StandIn("linnet.compiled_model").spec(name) if name in _OPTION_MODULES else None

    def find_distributions(
        self, context: "DistributionFinder.Context | None" = None
    ) -> "Iterator[Distribution]":
        """Some programs check for the distribution, and try to install it if it is missing."""
        name = context.name if context else None
        if not name or not (version := _VERSIONS.get(name.lower().replace("-", "_"))):
            return
        from importlib.metadata import Distribution

        class StandIn(Distribution):
            def read_text(self, filename: str) -> str | None:
                return f"Name: {name}\nVersion: {version}\n" if filename == "METADATA" else None

            def locate_file(self, path: "Any") -> "Any":
                return os.path.join(_PACKAGE, path)

        yield StandIn()


def redirect_imports() -> None:
    # This file may be loaded twice, so its classes are known by name.
    if any(type(finder).__name__ == _FirstFinder.__name__ for finder in sys.meta_path):
        return
    sys.meta_path.insert(0, _FirstFinder())
    sys.meta_path.append(_LastFinder())


def _redirect_ctypes() -> None:
    import ctypes
    import fnmatch

    from linnet import tflite_path

    load = ctypes.CDLL.__init__

    def load_ours(self: ctypes.CDLL, name: "Any", *arguments: "Any", **options: "Any") -> None:
        file = os.path.basename(os.fsdecode(name or ""))
        is_tflite = fnmatch.fnmatchcase(file, "libtensorflowlite_c*.so*")
        load(self, tflite_path() if is_tflite else name, *arguments, **options)

    if load.__name__ != load_ours.__name__:
        ctypes.CDLL.__init__ = load_ours  # type: ignore[method-assign]
    # The loader gives this copy to whatever else asks for the library by name.
    ctypes.CDLL(tflite_path())


def install() -> None:
    """From now on, this process gets Linnet where it asks for TFLite or LiteRT.

    That covers their imports, `tf.lite.Interpreter`, and a libtensorflowlite_c.so that is loaded by
    name or through ctypes. A name that was bound earlier, by `from ... import`, stays as it is.
    """
    redirect_imports()
    _redirect_ctypes()
    for name, ours in _RUNTIMES.items():
        if name in sys.modules:
            _copy_names(ours, sys.modules[name])
    if "tensorflow" in sys.modules:
        _patch_tensorflow(sys.modules["tensorflow"])
