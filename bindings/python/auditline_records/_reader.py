"""Reads a file of records. A malformed line is reported, and reading continues."""

import codecs
import io
from collections.abc import Iterator
from dataclasses import dataclass, field
from os import PathLike
from typing import Any, Generic, Literal, TypeAlias, TypeVar, overload

from pydantic import ValidationError

from ._json import RepeatedKeyError, loads
from .models.checkpoint import Checkpoint
from .models.security_event import SecurityEvent
from .models.snapshot import Snapshot
from .models.span import Span
from .models.tool_event import Started, Terminal

Kind = Literal["tool-event", "security-event", "snapshot", "checkpoint", "span"]
Reason = Literal[
    "torn",
    "not-utf8",
    "not-json",
    "repeated-key",
    "not-an-object",
    "unsupported-version",
    "invalid-record",
]
Record: TypeAlias = Started | Terminal | SecurityEvent | Snapshot | Checkpoint | Span
R_co = TypeVar("R_co", covariant=True)

_MODELS: dict[Kind, type[Record]] = {
    "tool-event": Terminal,
    "security-event": SecurityEvent,
    "snapshot": Snapshot,
    "checkpoint": Checkpoint,
    "span": Span,
}


@dataclass(frozen=True)
class Entry(Generic[R_co]):
    """A line with a valid version 1 record. Lines count from 1."""

    number: int
    record: R_co


@dataclass(frozen=True)
class Problem:
    """A line without a valid record. `message` never quotes it, and `text` is the line itself."""

    number: int
    reason: Reason
    message: str
    text: str = field(repr=False)


_Path = str | PathLike[str]
_Lines = Iterator[Entry[R_co] | Problem]


@overload
def read(path: _Path, kind: Literal["tool-event"]) -> _Lines[Started | Terminal]: ...
@overload
def read(path: _Path, kind: Literal["security-event"]) -> _Lines[SecurityEvent]: ...
@overload
def read(path: _Path, kind: Literal["snapshot"]) -> _Lines[Snapshot]: ...
@overload
def read(path: _Path, kind: Literal["checkpoint"]) -> _Lines[Checkpoint]: ...
@overload
def read(path: _Path, kind: Literal["span"]) -> _Lines[Span]: ...
def read(path: _Path, kind: Kind) -> _Lines[Record]:
    """Yields an `Entry` or a `Problem` for each non-blank line. Content errors never raise."""
    if kind not in _MODELS:
        raise ValueError(f"unknown kind {kind!r}; expected one of {', '.join(_MODELS)}")
    with open(path, "rb") as file:
        is_utf16 = file.peek(2).startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE))
        encoding, errors = ("utf-16", "replace") if is_utf16 else ("utf-8", "surrogateescape")
        for number, line in enumerate(io.TextIOWrapper(file, encoding, errors, newline="\n"), 1):
            text = line.removeprefix("\ufeff").removesuffix("\n").removesuffix("\r")
            if text.strip(" \t\r"):
                yield _read_line(number, text, line.endswith("\n"), kind)


def _read_line(number: int, text: str, has_line_feed: bool, kind: Kind) -> Entry[Record] | Problem:
    def create_problem(reason: Reason, message: str) -> Problem:
        if not has_line_feed and reason in ("not-utf8", "not-json"):
            reason, message = "torn", "the last line is truncated"
        return Problem(number, reason, message, text)

    try:
        text.encode()
        fields = loads(text)
    except UnicodeEncodeError:
        return create_problem("not-utf8", "the line is not valid UTF-8")
    except RepeatedKeyError as error:
        return create_problem("repeated-key", str(error))
    except ValueError as error:
        return create_problem("not-json", str(error))
    except (RecursionError, ArithmeticError):
        return create_problem("not-json", "nesting or an exponent exceeds Python's limit")
    if not isinstance(fields, dict):
        return create_problem("not-an-object", "the line is not a JSON object")
    version = fields.get("schema_version")
    if version != 1 or version is True:
        return create_problem("unsupported-version", "`schema_version` is not 1")
    is_start = kind == "tool-event" and fields.get("event") == "started"
    try:
        return Entry(number, (Started if is_start else _MODELS[kind]).model_validate(fields))
    except ValidationError as error:
        return create_problem("invalid-record", _describe_error(error.errors()[0]))


def _describe_error(error: Any) -> str:
    is_pattern = error["type"] == "string_pattern_mismatch"
    detail = "the value does not match the required pattern" if is_pattern else error["msg"]
    return f"`{'.'.join(map(str, error['loc']))}`: {detail}"
