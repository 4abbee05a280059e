# SPDX-License-Identifier: Apache-2.0
"""TFLite's external delegates."""

import ctypes
import os
import weakref
from collections.abc import Mapping
from ctypes import c_char_p, c_void_p

_Reporter = ctypes.CFUNCTYPE(None, c_char_p)


class Delegate:
    """A delegate from a plug-in library. Linnet's interpreter and LiteRT's both take it."""

    def __init__(
        self, library: str | os.PathLike[str], options: Mapping[str, object] | None = None
    ) -> None:
        plugin = ctypes.CDLL(os.fspath(library))
        options = options or {}
        texts = c_char_p * len(options)
        keys = texts(*(os.fsencode(str(key)) for key in options))
        values = texts(*(os.fsencode(str(value)) for value in options.values()))
        messages: list[bytes] = []
        reporter = _Reporter(messages.append)

        plugin.tflite_plugin_create_delegate.restype = c_void_p
        self._pointer: int = plugin.tflite_plugin_create_delegate(keys, values, len(keys), reporter)
        if not self._pointer:
            cause = b"\n".join(messages).decode(errors="replace")
            raise ValueError(f"Failed to load delegate from {library}: {cause}")
        # A plug-in may keep what it was given.
        self._arguments = (keys, values, reporter)
        destroy = plugin.tflite_plugin_destroy_delegate
        weakref.finalize(self, destroy, c_void_p(self._pointer)).atexit = False

    def _get_native_delegate_pointer(self) -> int:
        """LiteRT calls this method, so each runtime accepts the other's delegates."""
        return self._pointer


def load_delegate(
    library: str | os.PathLike[str], options: Mapping[str, object] | None = None
) -> Delegate:
    """Creates a delegate for an interpreter's `experimental_delegates`."""
    return Delegate(library, options)
