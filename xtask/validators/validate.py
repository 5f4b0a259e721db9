"""Reads lines of `[schema file, JSON text]`, and prints python-jsonschema's verdict on each."""

import functools
import json
import sys
from pathlib import Path

from jsonschema import Draft202012Validator


@functools.cache
def load_validator(file: str) -> Draft202012Validator:
    schema = json.loads(Path(file).read_bytes())
    Draft202012Validator.check_schema(schema)
    return Draft202012Validator(schema)


for line in sys.stdin.buffer.readlines():
    file, text = json.loads(line)
    print(json.dumps(load_validator(file).is_valid(json.loads(text))))
