"""Python values that JSON lacks."""

import dataclasses
import datetime
import enum
import uuid
from collections import deque, namedtuple
from decimal import Decimal
from pathlib import PurePosixPath
from types import MappingProxyType, SimpleNamespace

import pydantic
import pytest
from auditline import Writer

SECRET = "Xk29fLq0Zt"
REDACTED_LOGIN = {"user": "ann", "password": "[REDACTED]"}


@dataclasses.dataclass
class LoginData:
    user: str
    password: str


@dataclasses.dataclass
class HiddenField:
    pin: str = dataclasses.field(repr=False)


class LoginModel(pydantic.BaseModel, extra="allow"):
    user: str


class SlotLogin:
    __slots__ = ("_cache", "password", "unset", "user")

    def __init__(self):
        self.user, self.password, self._cache = "ann", SECRET, SECRET


class FailingRepr:
    def __repr__(self):
        raise RuntimeError(SECRET)


class FailingMapping(dict):
    def items(self):
        raise RuntimeError(SECRET)


def create_cycle():
    value = {"items": []}
    value["items"].append(value)
    return value


SHARED = [1]
PLAIN = {'a\n"é😀': [None, True, False, -1, 0.1, 1e22, [], {}]}
CASES = {
    "plain": (PLAIN, PLAIN),
    "plain-in-tuple": ((PLAIN,), [PLAIN]),
    "above-64-bits": (2**64, 2**64),
    "non-finite": ([float("nan"), float("-inf")], ["NaN", "-Infinity"]),
    "long-integer": (10**4999, "1" + "0" * 4999),
    "lone-surrogates": ({"\udc80": "\\\ud83d"}, {"\udc80": "\\\ud83d"}),
    "bytes": ([b"a\xff", bytearray(b"b"), memoryview(b"c")], ["a\\xff", "b", "c"]),
    "collections": ([{1}, frozenset(), (2,), deque([3]), {"a": 4}.values()], [[1], [], [2], [3], [4]]),
    "keys": ({1: 0, None: 0, (2, "a"): 0, b"b": 0}, {"1": 0, "null": 0, '[2,"a"]': 0, "b": 0}),
    "decimal": ([Decimal("1.5"), Decimal("sNaN")], [1.5, "sNaN"]),
    "path": (PurePosixPath("/data/a.csv"), "/data/a.csv"),
    "date": (datetime.date(2026, 8, 30), "2026-08-30"),
    "uuid": (uuid.UUID(int=1), "00000000-0000-0000-0000-000000000001"),
    "enum": (enum.Enum("Mode", {"READ": "read"}).READ, "read"),
    "cycle": (create_cycle(), {"items": ["[CIRCULAR]"]}),
    "shared": ([SHARED, SHARED], [[1], [1]]),
    "failing-repr": (FailingRepr(), "<FailingRepr>"),
    "failing-mapping": (FailingMapping(), "<FailingMapping>"),
    "opaque": ([pytest, int, (n for n in [1]), object()], ["<module>", "<type>", "<generator>", "<object>"]),
    "dataclass": (LoginData("ann", SECRET), REDACTED_LOGIN),
    "hidden-field": (HiddenField(SECRET), {"pin": "[REDACTED]"}),
    "model": (LoginModel(user="ann", password=SECRET), REDACTED_LOGIN),
    "model-secret": (pydantic.SecretStr(SECRET), "**********"),
    "named-tuple": (namedtuple("Login", "user password")("ann", SECRET), REDACTED_LOGIN),
    "attributes": (SimpleNamespace(user="ann", password=SECRET), REDACTED_LOGIN),
    "slots": (SlotLogin(), REDACTED_LOGIN),
    "mapping": (MappingProxyType({"user": "ann", b"password": SECRET.encode()}), REDACTED_LOGIN),
}  # fmt: skip


def test_each_value_is_recorded(trail):
    writer = Writer(trail.root, sync=False)
    for value, _ in CASES.values():
        writer.start("tool", {"value": value}).finish()
    recorded = [run.started["input"]["value"] for run in trail.read_runs("tool")]
    assert dict(zip(CASES, recorded, strict=True)) == {
        name: case[1] for name, case in CASES.items()
    }
    assert SECRET not in trail.read_text()


def test_keys_with_equal_text_are_both_recorded(trail):
    Writer(trail.root).start("tool", {1: "number", "1": "string"}).finish()
    (run,) = trail.read_runs("tool")
    assert sorted(run.started["input"].values()) == ["number", "string"]


def test_very_deep_value_leaves_valid_record(trail):
    value = {"password": SECRET}
    for _ in range(100_000):
        value = [value]
    Writer(trail.root).start("tool", {"value": value, "last": 1}).finish()
    assert '"last":1' in trail.read_text()
    assert SECRET not in trail.read_text()
