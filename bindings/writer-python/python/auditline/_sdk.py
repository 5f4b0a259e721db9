"""Explains a failed import from an SDK that is missing or too old."""

from collections.abc import Iterator
from contextlib import contextmanager


@contextmanager
def require_sdk(name: str, minimum_version: str) -> Iterator[None]:
    try:
        yield
    except ImportError as error:
        raise ImportError(
            f"auditline.{name} needs {name} {minimum_version} or later ({error}); "
            "`auditline record` works with any server"
        ) from error
