"""Awaits the core's operations on asyncio or trio.

The core's worker thread never takes the GIL. It pushes each result to a `CompletionQueue`, whose
socket becomes readable once per batch.
"""

import asyncio
import itertools
import os
import selectors
import sys
import threading
from collections.abc import Callable
from contextlib import suppress
from functools import partial
from typing import TYPE_CHECKING, Any, TypeVar, cast
from weakref import WeakKeyDictionary

from ._native import CompletionQueue

if TYPE_CHECKING:
    from ._native import Operation

_T = TypeVar("_T")
_Callback = Callable[[Any], None]


class _Dispatcher:
    """Passes each result in a queue to the callback of its operation."""

    def __init__(self) -> None:
        self.queue = CompletionQueue()
        self.callbacks: dict[int, _Callback] = {}

    def dispatch_results(self) -> None:
        for token, result in self.queue.drain():
            if (callback := self.callbacks.pop(token, None)) is not None:
                callback(result)


_tokens = itertools.count()
# None marks a loop that cannot watch a socket, such as the proactor loop of Windows.
_loop_dispatchers: WeakKeyDictionary[asyncio.AbstractEventLoop, _Dispatcher | None]
_loop_dispatchers = WeakKeyDictionary()
_thread_dispatcher: _Dispatcher | None = None
_thread_lock = threading.Lock()


async def await_operation(operation: "Operation[_T]") -> _T:
    """Submits `operation` before the first suspension. Cancellation only stops the wait."""
    try:
        loop = asyncio.get_running_loop()
    except RuntimeError:
        if "trio" not in sys.modules:
            raise
        return cast(_T, _unwrap_result(await _await_on_trio(operation)))
    future = loop.create_future()
    callback: _Callback = partial(_resolve_future, future)
    dispatcher = _get_loop_dispatcher(loop)
    if dispatcher is None:
        dispatcher = _get_thread_dispatcher()
        callback = partial(_schedule_callback, loop.call_soon_threadsafe, callback)
    token = next(_tokens)
    dispatcher.callbacks[token] = callback
    try:
        operation.submit(dispatcher.queue, token)
        return cast(_T, _unwrap_result(await future))
    finally:
        dispatcher.callbacks.pop(token, None)
        # A traceback must not keep an unclaimed run open.
        del future, callback


async def _await_on_trio(operation: "Operation[Any]") -> Any:
    trio = sys.modules["trio"]
    event, results = trio.Event(), []

    def store_result(result: Any) -> None:
        results.append(result)
        event.set()

    schedule = trio.lowlevel.current_trio_token().run_sync_soon
    dispatcher, token = _get_thread_dispatcher(), next(_tokens)
    dispatcher.callbacks[token] = partial(_schedule_callback, schedule, store_result)
    try:
        operation.submit(dispatcher.queue, token)
        await event.wait()
        return results[0]
    finally:
        dispatcher.callbacks.pop(token, None)
        results.clear()


def _unwrap_result(result: Any) -> Any:
    if isinstance(result, Exception):
        raise result
    return result


def _resolve_future(future: "asyncio.Future[Any]", result: Any) -> None:
    if not future.done():
        future.set_result(result)


def _schedule_callback(schedule: Callable[..., object], callback: _Callback, result: Any) -> None:
    # Both libraries raise a `RuntimeError` if the loop has ended.
    with suppress(RuntimeError):
        schedule(callback, result)


def _get_loop_dispatcher(loop: asyncio.AbstractEventLoop) -> _Dispatcher | None:
    try:
        return _loop_dispatchers[loop]
    except KeyError:
        dispatcher = _Dispatcher()
    try:
        loop.add_reader(dispatcher.queue.fileno(), dispatcher.dispatch_results)
        _loop_dispatchers[loop] = dispatcher
    except NotImplementedError:
        _loop_dispatchers[loop] = None
    return _loop_dispatchers[loop]


def _get_thread_dispatcher() -> _Dispatcher:
    """Returns the dispatcher of a daemon thread that serves all loops without one of their own."""
    global _thread_dispatcher
    with _thread_lock:
        if _thread_dispatcher is None:
            dispatcher, selector = _Dispatcher(), selectors.DefaultSelector()
            selector.register(dispatcher.queue.fileno(), selectors.EVENT_READ)

            def dispatch_forever() -> None:
                while True:
                    selector.select()
                    dispatcher.dispatch_results()

            threading.Thread(target=dispatch_forever, name="auditline", daemon=True).start()
            _thread_dispatcher = dispatcher
        return _thread_dispatcher


def _reset_after_fork() -> None:
    global _thread_dispatcher, _thread_lock
    _thread_dispatcher, _thread_lock = None, threading.Lock()
    _loop_dispatchers.clear()


if sys.platform != "win32":
    os.register_at_fork(after_in_child=_reset_after_fork)
