"""The types of the public API's parameters."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any, TypedDict


class Actor(TypedDict, total=False):
    """On whose behalf a call is made."""

    id: str
    type: str
    role: str


class Finding(TypedDict, total=False):
    """One finding of a guard. Other keys may hold source text, and are not recorded."""

    line: int
    type: str
    rule_id: str


class ErrorInfo(TypedDict):
    """An error that is not a Python exception. The type `TimeoutError` means a timeout."""

    type: str
    message: str


@dataclass(frozen=True, slots=True)
class ToolRequest:
    """The argument of a middleware's `actor` and `fields` functions."""

    tool: str
    """The tool's name, or else `resources/read` or `prompts/get`. Empty if the name is invalid."""
    arguments: Mapping[str, Any] = field(repr=False)
    """The tool's arguments, or the `params` of a read. They are neither validated nor redacted."""
    meta: Mapping[str, Any] = field(repr=False)
    """The request's `_meta`."""
    headers: Mapping[str, str] = field(repr=False)
    """The HTTP request's headers, by lowercase name. Empty on stdio."""
    access_token: Any = field(repr=False)
    """The SDK's verified `AccessToken`, or None."""
