"""The writer for programs that use no supported SDK."""

from __future__ import annotations

import os
from collections.abc import Mapping, Sequence
from typing import Any

from . import _native
from ._auditor import AuditorOwner
from ._completion import await_operation
from ._json import encode_value
from ._run import Clock, Run
from ._types import Actor

_CALL_KEYS = (
    "arguments",
    "client",
    "protocol_version",
    "request_id",
    "interface",
    "actor",
    "fields",
)


class Writer:
    """Records calls under the directory `root`, which is created at the first call.

    Threads, event loops and forked processes may share a writer. Open runs are ended at exit.

    Args:
        sync: Whether records are synced to the disk.
        actor: The actor of each call that names none.
        redact_keys: Further keys whose values are redacted.
        redact_patterns: Further regular expressions, in Rust's syntax, whose matches are redacted.
        argument_values: If false, only the names, types and sizes of arguments are recorded.
        clock: Returns the time, in microseconds since the Unix epoch. For tests.
    """

    def __init__(
        self,
        root: str | os.PathLike[str],
        *,
        sync: bool = True,
        actor: str | Actor | None = None,
        redact_keys: Sequence[str] = (),
        redact_patterns: Sequence[str] = (),
        argument_values: bool = True,
        clock: Clock | None = None,
    ) -> None:
        options = {
            "sync": sync,
            "actor": actor,
            "redact_keys": redact_keys,
            "redact_patterns": redact_patterns,
            "argument_values": argument_values,
        }
        self._owner = AuditorOwner(root, options)
        self._clock = clock

    def start(
        self,
        tool: str,
        arguments: object = None,
        *,
        client: Mapping[str, Any] | None = None,
        protocol_version: str | None = None,
        request_id: str | int | None = None,
        interface: str | None = None,
        actor: str | Actor | None = None,
        fields: Mapping[str, Any] | None = None,
    ) -> Run:
        """Writes `started`, and returns the open run. If it raises, the tool must not run.

        `arguments` is a mapping, a dataclass or a pydantic model, and may contain any value.
        """
        values = (arguments, client, protocol_version, request_id, interface, actor, fields)
        return Run(self._prepare_start(tool, values).wait(), self._owner, self._clock)

    async def start_async(
        self,
        tool: str,
        arguments: object = None,
        *,
        client: Mapping[str, Any] | None = None,
        protocol_version: str | None = None,
        request_id: str | int | None = None,
        interface: str | None = None,
        actor: str | Actor | None = None,
        fields: Mapping[str, Any] | None = None,
    ) -> Run:
        """Like `start`, without blocking the event loop. If it is cancelled, the run is ended."""
        values = (arguments, client, protocol_version, request_id, interface, actor, fields)
        handle = await await_operation(self._prepare_start(tool, values))
        return Run(handle, self._owner, self._clock)

    def flush(self) -> None:
        """Ends every open run, writes held events, and syncs. The writer stays usable."""
        self._owner.get_auditor().flush().wait()

    async def flush_async(self) -> None:
        """Like `flush`, without blocking the event loop."""
        await await_operation(self._owner.get_auditor().flush())

    def _prepare_start(
        self, tool: str, values: tuple[object, ...]
    ) -> _native.Operation[_native.RunHandle]:
        call: dict[str, object] = {"tool": tool}
        for key, value in zip(_CALL_KEYS, values, strict=True):
            if value is not None:
                call[key] = value
        if self._clock is not None:
            call["now_us"] = self._clock()
        return self._owner.get_auditor().start(encode_value(call))
