"""Owns a C interpreter, and all that must outlive it."""

import mmap
import os
import threading
import warnings
import weakref
from collections.abc import Callable, Sequence
from contextlib import AbstractContextManager
from typing import Any

from linnet import _c_api
from linnet._delegate import Delegate
from linnet._model_file import read_numbering
from linnet._tensor import Memory


def _delete(function: Callable[[int], None], handle: int, *_needed_until_now: object) -> None:
    function(handle)


def delete_with(
    owner: object, function: Callable[[int], None], handle: int, *needs: object
) -> None:
    """Deletes a handle when its owner goes, and keeps what it needs until then."""
    # Not at exit, when a daemon thread may still be running the model.
    weakref.finalize(owner, _delete, function, handle, *needs).atexit = False


class _AbandonedLock:
    """Stands for the lock of a session that a thread, now gone, has left half changed."""

    def __enter__(self) -> None:
        raise RuntimeError(
            "Another thread was using this interpreter when the process forked. "
            "Make a new one in the child."
        )

    def __exit__(self, *_exception: object) -> None:
        pass


_sessions: "weakref.WeakSet[Session]" = weakref.WeakSet()


def _abandon_busy_sessions() -> None:
    for session in _sessions:
        session.abandon_if_busy()


os.register_at_fork(after_in_child=_abandon_busy_sessions)


class Session:
    def __init__(
        self, source: str | bytes, threads: int | None, delegates: Sequence[Delegate]
    ) -> None:
        """`source` is a path, or the model's bytes."""
        self.api = api = _c_api.library()
        # Without the GIL, nothing else would keep two threads out of one C interpreter.
        self._lock = threading.RLock()
        self.lock: AbstractContextManager[object] = self._lock
        self.views: weakref.WeakSet[Memory] = weakref.WeakSet()
        # The arrays that are tensors' memory, by the tensor's address.
        self.bound_arrays: dict[int, object] = {}
        messages: list[str] = []
        self._messages = messages
        reporter = _c_api.Reporter(lambda _, form, rest: messages.append(_c_api.expand(form, rest)))

        options = api.TfLiteInterpreterOptionsCreate()
        model = None
        try:
            model = self._open(source, reporter)
            api.TfLiteInterpreterOptionsSetErrorReporter(options, reporter, None)
            if threads is not None:
                api.TfLiteInterpreterOptionsSetNumThreads(options, threads)
            for delegate in delegates:
                pointer = delegate._get_native_delegate_pointer()
                api.TfLiteInterpreterOptionsAddDelegate(options, pointer)
            self.handle = self.found(api.TfLiteInterpreterCreate(model, options), RuntimeError)
        finally:
            api.TfLiteModelDelete(model)
            api.TfLiteInterpreterOptionsDelete(options)
        delete_with(self, api.TfLiteInterpreterDelete, self.handle, source, reporter, *delegates)
        _sessions.add(self)
        self.check(0)

    def abandon_if_busy(self) -> None:
        """For a forked child, in which nobody will release another thread's lock."""
        if self._lock.acquire(blocking=False):
            self._lock.release()
        else:
            self.lock = _AbandonedLock()

    def _open(self, source: str | bytes, reporter: object) -> Any:
        if isinstance(source, bytes):
            create = self.api.TfLiteModelCreateWithErrorReporter
            model = self.found(create(source, len(source), reporter, None))
            self.numbering = read_numbering(source)
            return model
        create = self.api.TfLiteModelCreateFromFileWithErrorReporter
        model = self.found(create(os.fsencode(source), reporter, None))
        with (
            open(source, "rb") as file,
            mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ) as content,
        ):
            self.numbering = read_numbering(content)
        return model

    def found(self, pointer: Any, error: type[Exception] = ValueError) -> Any:
        """Passes on a pointer, or raises what was reported if it is NULL."""
        if not pointer:
            raise error(self._take_messages())
        return pointer

    def run(self, function: Callable[..., int], *arguments: object) -> None:
        """Calls a function that may move the tensors."""
        with self.lock:
            if self.views:
                raise RuntimeError(
                    "An array still refers to the interpreter's memory. Keep only the function "
                    "that tensor() returns, or use get_tensor(), which copies."
                )
            self.check(function(*arguments))

    def check(self, status: int) -> None:
        """Raises what was reported, or warns of it if the call succeeded by falling back."""
        if status != 0:
            raise RuntimeError(self._take_messages())
        if self._messages:
            warnings.warn(self._take_messages(), RuntimeWarning, stacklevel=4)

    def _take_messages(self) -> str:
        text = "\n".join(self._messages)
        self._messages.clear()
        return text
