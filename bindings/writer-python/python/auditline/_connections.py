"""Selects the core connection that tracks each MCP message."""

import threading
from collections import OrderedDict
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any
from weakref import WeakKeyDictionary

from . import _native
from ._auditor import AuditorOwner
from ._completion import await_operation

CALL_METHOD = "tools/call"
RUN_METHODS = frozenset({CALL_METHOD, "resources/read", "prompts/get"})

_MAX_TASKS = 10_000


@dataclass(slots=True)
class TrackedConnection:
    native: _native.Connection
    has_session: bool
    open_call_ids: set[object] = field(default_factory=set)


class ConnectionTable:
    """Has one connection per session, and one per request where there is no session."""

    def __init__(self, owner: AuditorOwner) -> None:
        self._owner = owner
        self._reset_state()

    def get_connection(self, context: Any) -> TrackedConnection:
        """Returns the connection for the message in `context`, a `ServerRequestContext`."""
        self._reset_after_fork()
        connection = self._tasks.get(_get_task_id(context.params)) or self._get_session(context)
        # A separate connection keeps the replies to calls with equal ids apart.
        if connection is None or (
            context.method in RUN_METHODS and context.request_id in connection.open_call_ids
        ):
            return self.create_connection()
        return connection

    def get_session_connection(self, context: Any) -> TrackedConnection:
        """Returns the connection of the session of `context`, which may be None, or a new one."""
        self._reset_after_fork()
        connection = None if context is None else self._get_session(context)
        return connection or self.create_connection()

    def create_connection(self, *, has_session: bool = False) -> TrackedConnection:
        native = self._owner.get_auditor().connect()
        if has_session:
            native.open_session()
        return TrackedConnection(native, has_session)

    def retain_for_task(self, connection: TrackedConnection, result: object) -> None:
        """Keeps a connection without a session if `result` is a task, for later requests about it."""
        if connection.has_session or not isinstance(result, Mapping):
            return
        task_id = _get_task_id(result) or _get_task_id(result.get("task"))
        if task_id is not None:
            with self._lock:
                self._tasks[task_id] = connection
                self._tasks.move_to_end(task_id)
                if len(self._tasks) > _MAX_TASKS:
                    self._tasks.popitem(last=False)

    def _reset_after_fork(self) -> None:
        if self._process_id != self._owner.process_id:
            self._reset_state()

    def _reset_state(self) -> None:
        self._process_id = self._owner.process_id
        self._lock = threading.Lock()
        self._sessions: WeakKeyDictionary[object, TrackedConnection] = WeakKeyDictionary()
        self._tasks: OrderedDict[str | None, TrackedConnection] = OrderedDict()

    def _get_session(self, context: Any) -> TrackedConnection | None:
        # The SDK has no public identity for a session. From 2026-07-28 it creates a `Connection`
        # for each request, and those of one stream share `outbound`.
        sdk_connection = getattr(context.session, "_connection", None)
        if sdk_connection is None or not sdk_connection.has_standalone_channel:
            return None
        channel = sdk_connection.outbound
        connection = self._sessions.get(channel)
        if connection is None:
            connection = self._sessions[channel] = self.create_connection(has_session=True)
            # Only a handshake session's channel is its dispatcher, which ends with `exit_stack`.
            if hasattr(channel, "run"):
                sdk_connection.exit_stack.push_async_callback(_close_connection, connection)
        return connection


async def _close_connection(connection: TrackedConnection) -> None:
    await await_operation(connection.native.close())


def _get_task_id(members: object) -> str | None:
    task_id = members.get("taskId") if isinstance(members, Mapping) else None
    return task_id if isinstance(task_id, str) else None
