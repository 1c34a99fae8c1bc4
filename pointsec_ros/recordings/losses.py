"""One bad item never costs the rest: it is named when the rest has been written."""

import logging
from collections import Counter
from collections.abc import Collection, Iterable
from pathlib import Path

from tqdm import tqdm

from pointsec_ros.clouds.records import Lose, Record, Recording
from pointsec_ros.clouds.sinks import Item, NoPlaceError, Write
from pointsec_ros.errors import CloudError, PointSecError

_MOST_LINES = 100
_log = logging.getLogger(__name__)


class IncompleteError(PointSecError):
    """The output was written, but it lacks something, or its input was not whole."""


class Losses:
    def __init__(self) -> None:
        self._counts = Counter[str]()

    def __call__(self, loss: str) -> None:
        self._counts[loss] += 1

    def __len__(self) -> int:
        return self._counts.total()

    def lines(self) -> list[str]:
        shown = list(self._counts.items())[:_MOST_LINES]
        lines = [loss + f" ({count} times)" * (count > 1) for loss, count in shown]
        more = len(self._counts) - len(shown)
        return [*lines, f"and {more} more"] if more else lines

    def guarding(self, write: Write) -> Write:
        """Notes what the output has no place for, and goes on."""

        def guarded(item: Item) -> None:
            try:
                write(item)
            except NoPlaceError as error:
                self(str(error))

        return guarded

    def as_failure(self, otherwise: str) -> CloudError:
        """For when nothing at all was good."""
        return CloudError(next(iter(self._counts), otherwise))

    def report(self, output: Path) -> None:
        for line in self.lines():
            _log.error("%s", line)
        if self:
            raise IncompleteError(
                f"{output} holds all that was good, but {len(self)} fault(s) remain"
            )


def stored_with_progress(
    recording: Recording, lose: Lose, names: Collection[str] | None = None
) -> Iterable[Record]:
    names = set(recording.names() if names is None else names)
    records = recording.stored(names, lose)
    return tqdm(records, total=recording.count(names), unit=" messages", disable=None)
