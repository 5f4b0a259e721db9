"""Owns a core `Auditor`, and flushes it at garbage collection and at exit."""

import os
import sys
import threading
import weakref
from collections.abc import Mapping
from contextlib import suppress
from typing import Any

from . import _native
from ._json import encode_value


class AuditorOwner:
    """Each writer, middleware and run holds a reference to its owner."""

    def __init__(self, root: str | os.PathLike[str], options: Mapping[str, Any]) -> None:
        self._auditor = _native.Auditor(root, encode_value({"program": _get_program(), **options}))
        self.root = self._auditor.root
        self.process_id = os.getpid()
        self._is_used = False
        self._finalizer: weakref.finalize[Any, Any] | None = None
        _owners.add(self)

    def get_auditor(self) -> _native.Auditor:
        if not self._is_used:
            self._is_used = True
            self._register_exit_hooks()
        return self._auditor

    def reset_after_fork(self) -> None:
        self.process_id = os.getpid()
        self._is_used = False
        if self._finalizer is not None:
            self._finalizer.detach()

    def _register_exit_hooks(self) -> None:
        self._finalizer = weakref.finalize(self, _flush_auditor, self._auditor)
        # A `multiprocessing` child may end with `os._exit`, which skips `atexit`.
        multiprocessing = sys.modules.get("multiprocessing")
        if multiprocessing is not None and multiprocessing.parent_process() is not None:
            from multiprocessing.util import Finalize

            Finalize(None, _finalize_in_child, (self._finalizer,), exitpriority=-100)


_owners: "weakref.WeakSet[AuditorOwner]" = weakref.WeakSet()


def _get_program() -> str | None:
    """Returns the name of the main module or script. None leaves the interpreter's."""
    main = sys.modules.get("__main__")
    if (spec := getattr(main, "__spec__", None)) is not None:
        return str(spec.name).removesuffix(".__main__")
    return os.path.basename(getattr(main, "__file__", None) or "") or None


def _flush_auditor(auditor: _native.Auditor) -> None:
    # The core warns of the events that it cannot write.
    with suppress(_native.WriteError):
        auditor.flush().wait()


def _finalize_in_child(finalizer: "weakref.finalize[Any, Any]") -> None:
    """Runs `finalizer` after the child's other non-daemon threads, whose runs may still be open."""

    def join_and_finalize() -> None:
        for thread in other_threads:
            thread.join()
        finalizer()

    current = threading.current_thread()
    other_threads = [t for t in threading.enumerate() if t is not current and not t.daemon]
    if other_threads:
        threading.Thread(target=join_and_finalize, daemon=False).start()
    else:
        finalizer()


def _reset_after_fork() -> None:
    for owner in _owners:
        owner.reset_after_fork()


if sys.platform != "win32":
    os.register_at_fork(after_in_child=_reset_after_fork)
