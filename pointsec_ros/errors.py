"""The errors that users are meant to read."""

import threading
from collections.abc import Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from pydantic import ValidationError

interrupted = threading.Event()  # by a signal, whose KeyboardInterrupt a library may have swallowed


class PointSecError(Exception):
    """Bad input or set-up. The text is one line that names the cause and holds no secret."""


class CloudError(PointSecError):
    """A cloud, cloud file or bag that cannot be used."""


class FrameError(CloudError):
    """A cloud that can be sealed, but whose frame would make its classes wrong."""


class KeyFileError(PointSecError):
    """A key that is missing, unreadable or unsafe."""


class RefusedError(PointSecError):
    """A protected message that must not be believed, or cannot be opened."""


def first_fault(error: "ValidationError") -> tuple[str, str]:
    """Where it is, as a dotted name, and what it is."""
    first = error.errors()[0]
    return ".".join(map(str, first["loc"])), first["msg"]


@contextmanager
def naming_damage(what: str) -> Iterator[None]:
    """Libraries that read files raise whatever the damage happens to cause."""
    try:
        yield
    except Exception as error:
        cause = " ".join(str(error).split()[:30]) or type(error).__name__
        raise CloudError(f"cannot read {what}: {cause}") from error
