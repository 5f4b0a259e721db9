"""Lossless JSON parsing and serialization."""

import json
import sys
from decimal import Decimal
from typing import Any, NoReturn

from ._model import Model


class RepeatedKeyError(ValueError):
    """An object has the same key twice."""


def loads(text: str) -> Any:
    """Parses JSON. A number that a `float` would change becomes an `int` or a `Decimal`."""
    return _DECODER.decode(text)


def dumps(value: Any) -> str:
    """Serializes a record, or any value inside one, as one line of JSON with no line feed."""
    if isinstance(value, Model):
        value = {key: item for key, item in value if not (item is None and value.is_optional(key))}
    if isinstance(value, dict):
        members = map("{}:{}".format, map(json.dumps, map(str, value)), map(dumps, value.values()))
        return "{" + ",".join(members) + "}"
    if isinstance(value, list | tuple):
        return "[" + ",".join(map(dumps, value)) + "]"
    if isinstance(value, Decimal) and value.is_finite():
        return str(value)
    return json.dumps(value, allow_nan=False)


def _parse_integer(text: str) -> int | Decimal:
    # Python may refuse to convert a longer one, since that takes quadratic time.
    return int(text) if len(text) < sys.int_info.str_digits_check_threshold else Decimal(text)


def _parse_float(text: str) -> float | Decimal:
    double, exact = float(text), Decimal(text)
    return double if Decimal(repr(double)) == exact else exact


def _reject_constant(name: str) -> NoReturn:
    raise ValueError(f"{name} is not JSON, which has finite numbers only")


def _build_object(members: list[tuple[str, Any]]) -> dict[str, Any]:
    fields = dict(members)
    if len(fields) < len(members):
        raise RepeatedKeyError("a key is repeated, so readers would disagree on its value")
    return fields


_DECODER = json.JSONDecoder(
    parse_int=_parse_integer,
    parse_float=_parse_float,
    parse_constant=_reject_constant,
    object_pairs_hook=_build_object,
)
