"""Encodes any Python value as JSON text for the core.

Redaction depends on keys, so an object is encoded by its fields and never by its `repr`.
"""

import dataclasses
import datetime
import enum
import os
import types
from collections import UserString, deque
from collections.abc import Iterator, Mapping, Sequence, ValuesView
from collections.abc import Set as AbstractSet
from decimal import Decimal
from itertools import repeat
from json.encoder import encode_basestring
from typing import Any

from ._native import encode_plain

# Above the core's own limit, so that the core decides how deep values are recorded.
_MAX_DEPTH = 2048
# The attributes of an arbitrary object can reach most of the heap.
_MAX_OBJECT_DEPTH = 4
# Python may refuse to format a larger integer with `repr`.
_MAX_REPR_BITS = 2000
# Formatting takes quadratic time.
_MAX_INTEGER_BITS = 200_000
_NON_FINITE = {"nan": "NaN", "inf": "Infinity", "-inf": "-Infinity"}
# The SDK parses a number beyond a double's range as an infinity, and discards its digits. These
# are valid JSON numbers that parse to the value that the tool gets.
_NON_FINITE_IN_MESSAGE = {**_NON_FINITE, "inf": "1e999", "-inf": "-1e999"}
# The top-level packages whose values are described by `str`. Pydantic's secrets mask themselves.
_TEXT_PACKAGES = frozenset(
    [
        "datetime",
        "fractions",
        "httpx",
        "httpx2",
        "ipaddress",
        "pydantic",
        "pydantic_core",
        "uuid",
        "yarl",
    ]
)
_OPAQUE_TYPES = (type, types.ModuleType, types.FunctionType, types.MethodType, types.FrameType)
_CONTAINER_TYPES = (dict, list)
_NO_KEY = object()


class _Attributes(dict[str, Any]):
    """The public attributes of an object that declares no fields."""


def encode_value(value: object) -> bytes:
    """Encodes any value. A part that cannot be read is replaced by a placeholder string."""
    return encode_plain(value) or _encode_general(value, _NON_FINITE)


def encode_message(message: Mapping[str, Any]) -> bytes:
    """Encodes a JSON-RPC message whose values the SDK has parsed."""
    return encode_plain(message) or _encode_general(message, _NON_FINITE_IN_MESSAGE)


def _encode_general(root: object, non_finite: Mapping[str, str]) -> bytes:
    parts: list[str] = []
    append = parts.append
    # For each open container: its parent's items, its closing bracket, itself, and its object depth.
    stack: list[tuple[Iterator[tuple[Any, Any]], str, object, int]] = []
    open_ids: set[int] = set()
    items: Iterator[tuple[Any, Any]] = iter([(_NO_KEY, root)])
    separator, object_depth = "", 0
    while True:
        for key, value in items:
            if key is _NO_KEY:
                append(separator)
            else:
                name = key if type(key) is str else _convert_key(key)
                append(f"{separator}{encode_basestring(name)}:")
            separator = ","
            kind = type(value)
            if kind is str:
                append(encode_basestring(value))
                continue
            plain = value.copy() if kind is dict else _convert_value(value)
            if not isinstance(plain, _CONTAINER_TYPES):
                append(_format_scalar(plain, non_finite))
            elif id(value) in open_ids:
                append('"[CIRCULAR]"')
            elif type(plain) is _Attributes and object_depth == _MAX_OBJECT_DEPTH:
                append(encode_basestring(_format_placeholder(value)))
            elif len(stack) == _MAX_DEPTH:
                append('"[TOO DEEP]"')
            else:
                is_object = isinstance(plain, dict)
                append("{" if is_object else "[")
                stack.append((items, "}" if is_object else "]", value, object_depth))
                open_ids.add(id(value))
                if isinstance(plain, dict):
                    items = iter(plain.items())
                else:
                    items = zip(repeat(_NO_KEY), plain)
                separator = ""
                object_depth += type(plain) is _Attributes
                break
        else:
            if not stack:
                # For a lone surrogate, this handler writes the same escape as JSON.
                return "".join(parts).encode("utf-8", "backslashreplace")
            items, bracket, value, object_depth = stack.pop()
            open_ids.remove(id(value))
            append(bracket)
            separator = ","


def format_exception_message(error: BaseException) -> str:
    try:
        return str(error)
    except Exception:  # noqa: BLE001
        return _format_placeholder(error)


def _format_scalar(value: str | float | Decimal | None, non_finite: Mapping[str, str]) -> str:
    if value is None:
        return "null"
    if value is True or value is False:
        return "true" if value else "false"
    if isinstance(value, int):
        bit_count = int.bit_length(value)
        if bit_count <= _MAX_REPR_BITS:
            return int.__repr__(value)
        return str(Decimal(value)) if bit_count <= _MAX_INTEGER_BITS else '"[TOO LONG]"'
    if isinstance(value, float):
        text = float.__repr__(value)
        return non_finite.get(text, text)
    if isinstance(value, Decimal):
        text = Decimal.__str__(value)
        return text if Decimal.is_finite(value) else encode_basestring(text)
    return encode_basestring(value)


def _format_placeholder(value: object) -> str:
    return f"<{type(value).__name__}>"


def _convert_key(key: object) -> str:
    plain = _convert_value(key)
    if isinstance(plain, str):
        return plain
    if isinstance(plain, dict) or (isinstance(plain, list) and not _is_flat(plain)):
        return _format_placeholder(key)
    return encode_value(plain).decode()


def _is_flat(values: list[Any]) -> bool:
    return all(value is None or type(value) in (str, int, float, bool) for value in values)


def _convert_value(value: Any) -> Any:
    """Returns a scalar, or a new dict or list whose members are not yet converted."""
    # `isinstance` would trust the `__class__` of a proxy or a mock.
    if value is None or issubclass(type(value), (str, int, float, Decimal)):
        return value
    try:
        return _convert_object(value)
    except Exception:  # noqa: BLE001
        return _format_placeholder(value)


def _convert_object(value: Any) -> Any:
    kind = type(value)
    if kind is list or kind is tuple:
        return list(value)
    if isinstance(value, _OPAQUE_TYPES):
        return _format_placeholder(value)
    if isinstance(value, Mapping):
        return dict(value.items())
    if isinstance(value, bytes | bytearray | memoryview):
        return bytes(value).decode("utf-8", "backslashreplace")
    if isinstance(value, os.PathLike):
        return os.fsdecode(value)
    if isinstance(value, enum.Enum):
        return _convert_value(value.value)
    if isinstance(value, datetime.date | datetime.time):
        return str(value.isoformat())
    if isinstance(value, BaseException):
        return {"type": kind.__name__, "message": format_exception_message(value)}
    if (fields := _list_fields(value)) is not None:
        # A field that its class hides from `repr` is usually a secret.
        return {
            name: getattr(value, name) if is_shown else "[REDACTED]" for name, is_shown in fields
        }
    if isinstance(value, complex | range | UserString):
        return str(value)
    if isinstance(value, Sequence | AbstractSet | ValuesView | deque):
        return list(value)
    package = kind.__module__.partition(".")[0]
    if package in _TEXT_PACKAGES:
        return str(value)
    if package == "numpy":
        return _convert_value(value.tolist())
    return _read_attributes(value) or _format_placeholder(value)


def _list_fields(value: Any) -> list[tuple[str, bool]] | None:
    """Returns each declared field's name, and whether `repr` shows it."""
    kind = type(value)
    if dataclasses.is_dataclass(kind):
        return [(field.name, field.repr) for field in dataclasses.fields(kind)]
    if isinstance(value, tuple) and hasattr(kind, "_fields"):
        return [(name, True) for name in kind._fields]
    if hasattr(kind, "__pydantic_fields_set__") and hasattr(kind, "model_fields"):
        declared = [(name, field.repr) for name, field in kind.model_fields.items()]
        return declared + [(name, True) for name in value.model_extra or ()]
    return None


def _read_attributes(value: object) -> _Attributes:
    attributes = dict(getattr(value, "__dict__", ()))
    for base in type(value).__mro__:
        # The members of a built-in type, such as a generator's frame, are not data.
        for name, member in vars(base).items() if "__slots__" in vars(base) else ():
            if isinstance(member, types.MemberDescriptorType) and hasattr(value, name):
                attributes[name] = getattr(value, name)
    return _Attributes(item for item in attributes.items() if not item[0].startswith("_"))
