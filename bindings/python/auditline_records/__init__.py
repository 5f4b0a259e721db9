"""Typed records and a lossless reader for Audit v1 trails of MCP tool calls."""

from ._json import dumps
from ._reader import Entry, Kind, Problem, Reason, Record, read
from .models.checkpoint import Checkpoint
from .models.security_event import SecurityEvent
from .models.snapshot import Snapshot
from .models.span import Span
from .models.tool_event import Started, Terminal

__all__ = [
    "Checkpoint",
    "Entry",
    "Kind",
    "Problem",
    "Reason",
    "Record",
    "SecurityEvent",
    "Snapshot",
    "Span",
    "Started",
    "Terminal",
    "dumps",
    "read",
]
