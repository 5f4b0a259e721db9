"""One recorded tool call."""

from __future__ import annotations

import os
from collections.abc import Callable, Iterable, Mapping
from contextlib import suppress
from contextvars import ContextVar, Token
from types import TracebackType
from typing import Any, Literal, NamedTuple

from . import _native
from ._auditor import AuditorOwner
from ._completion import await_operation
from ._json import encode_value, format_exception_message
from ._types import ErrorInfo, Finding

Clock = Callable[[], int]

current_run: ContextVar[Run] = ContextVar("auditline_run")


class Snapshot(NamedTuple):
    """A stored copy of a file."""

    path: str
    sha256: str
    size_bytes: int
    reused: bool


def get_current_run() -> Run:
    """Returns the run of the current tool call, or of the enclosing `with run:` block.

    Raises `LookupError` if there is none.
    """
    run = current_run.get(None)
    if run is None:
        raise LookupError("get_current_run() was called outside a recorded tool call")
    return run


def describe_exception(error: BaseException) -> ErrorInfo:
    kind = "TimeoutError" if isinstance(error, TimeoutError) else type(error).__name__
    return {"type": kind, "message": format_exception_message(error)}


class Run:
    """A call whose `started` event is written. Its methods may be called from any thread.

    As a context manager, it finishes when the block ends, with the block's exception if any.
    Each method raises `WriteError` if its record cannot be written, and `RuntimeError` if the run
    has ended or belongs to the parent process.
    """

    __slots__ = ("_clock", "_handle", "_is_finished", "_owner", "_process_id", "_token")

    def __init__(
        self, handle: _native.RunHandle, owner: AuditorOwner, clock: Clock | None = None
    ) -> None:
        self._handle = handle
        self._owner = owner
        self._clock = clock
        self._is_finished = False
        self._process_id = owner.process_id
        self._token: Token[Run] | None = None

    @property
    def id(self) -> str:
        """The `run_id` of the run's records."""
        return self._handle.id

    def __repr__(self) -> str:
        return f"<auditline.Run {self.id}>"

    def security(
        self,
        decision: Literal["blocked", "warning"],
        *,
        stage: str,
        risk_type: str,
        executed: bool | None = None,
        findings: Iterable[Finding | Mapping[str, Any]] = (),
        source_path: str | os.PathLike[str] | None = None,
        source_sha256: str | None = None,
        fields: Mapping[str, Any] | None = None,
    ) -> str:
        """Records a guard's decision, and returns the record's id. The run stays open.

        `executed` defaults to false for `"blocked"`, and to true for `"warning"`.
        """
        return self._prepare_security(
            decision, stage, risk_type, executed, findings, source_path, source_sha256, fields
        ).wait()

    async def security_async(
        self,
        decision: Literal["blocked", "warning"],
        *,
        stage: str,
        risk_type: str,
        executed: bool | None = None,
        findings: Iterable[Finding | Mapping[str, Any]] = (),
        source_path: str | os.PathLike[str] | None = None,
        source_sha256: str | None = None,
        fields: Mapping[str, Any] | None = None,
    ) -> str:
        """Like `security`, without blocking the event loop."""
        operation = self._prepare_security(
            decision, stage, risk_type, executed, findings, source_path, source_sha256, fields
        )
        return await await_operation(operation)

    def snapshot(self, path: str | os.PathLike[str]) -> Snapshot:
        """Stores a copy of the file at `path`, and adds it to the run's artifacts."""
        return Snapshot(*self._handle.snapshot(path, self._read_clock()).wait())

    async def snapshot_async(self, path: str | os.PathLike[str]) -> Snapshot:
        """Like `snapshot`, without blocking the event loop."""
        return Snapshot(*await await_operation(self._handle.snapshot(path, self._read_clock())))

    def finish(
        self,
        *,
        is_error: bool = False,
        error: BaseException | ErrorInfo | None = None,
        interrupted: bool = False,
        artifacts: Mapping[str, Any] | None = None,
        fields: Mapping[str, Any] | None = None,
    ) -> None:
        """Writes the terminal event. A middleware's run ends with its reply instead.

        Pass `is_error` if the tool returned an error result, and otherwise `error` if it raised.
        A `KeyboardInterrupt` implies `interrupted`. After a `WriteError`, call it again to retry.
        """
        self._prepare_finish(is_error, error, interrupted, artifacts, fields).wait()

    async def finish_async(
        self,
        *,
        is_error: bool = False,
        error: BaseException | ErrorInfo | None = None,
        interrupted: bool = False,
        artifacts: Mapping[str, Any] | None = None,
        fields: Mapping[str, Any] | None = None,
    ) -> None:
        """Like `finish`, without blocking the event loop. Cancellation does not stop the write."""
        await await_operation(self._prepare_finish(is_error, error, interrupted, artifacts, fields))

    def __enter__(self) -> Run:  # noqa: PYI034 - `Self` needs Python 3.11
        self._token = current_run.set(self)
        return self

    def __exit__(
        self,
        kind: type[BaseException] | None,
        error: BaseException | None,
        traceback: TracebackType | None,
    ) -> None:
        if self._leave_block():
            self.finish(error=error)

    async def __aenter__(self) -> Run:  # noqa: PYI034
        return self.__enter__()

    async def __aexit__(
        self,
        kind: type[BaseException] | None,
        error: BaseException | None,
        traceback: TracebackType | None,
    ) -> None:
        if self._leave_block():
            await self.finish_async(error=error)

    def _leave_block(self) -> bool:
        """Restores the current run, and returns whether this process still has to finish the run."""
        token, self._token = self._token, None
        if token is not None:
            # A generator may be closed in another context than the one that entered the block.
            with suppress(ValueError):
                current_run.reset(token)
        return not self._is_finished and self._process_id == self._owner.process_id

    def _read_clock(self) -> int | None:
        return None if self._clock is None else self._clock()

    def _prepare_security(
        self,
        decision: str,
        stage: str,
        risk_type: str,
        executed: bool | None,
        findings: Iterable[Finding | Mapping[str, Any]],
        source_path: str | os.PathLike[str] | None,
        source_sha256: str | None,
        fields: Mapping[str, Any] | None,
    ) -> _native.Operation[str]:
        verdict = {
            "decision": decision,
            "stage": stage,
            "risk_type": risk_type,
            "executed": executed,
            "findings": list(findings),
            "source_path": source_path,
            "source_sha256": source_sha256,
            "fields": fields,
            "now_us": self._read_clock(),
        }
        return self._handle.security(encode_value(verdict))

    def _prepare_finish(
        self,
        is_error: bool,
        error: BaseException | ErrorInfo | None,
        interrupted: bool,
        artifacts: Mapping[str, Any] | None,
        fields: Mapping[str, Any] | None,
    ) -> _native.Operation[None]:
        ending: dict[str, Any] = {}
        if interrupted or isinstance(error, KeyboardInterrupt):
            ending["outcome"] = "interrupted"
            error = KeyboardInterrupt() if error is None else error
        elif is_error:
            ending["is_error"] = True
        elif error is not None:
            ending["outcome"] = "raised"
        if error is not None:
            ending["error"] = (
                describe_exception(error) if isinstance(error, BaseException) else error
            )
        if artifacts is not None:
            ending["artifacts"] = artifacts
        if fields is not None:
            ending["fields"] = fields
        if self._clock is not None:
            ending["now_us"] = self._clock()
        text = (
            encode_value({"outcome": "returned", **ending}) if ending else b'{"outcome":"returned"}'
        )
        operation = self._handle.finish(text)
        self._is_finished = True
        return operation
