"""What several commands share."""

from argparse import Namespace
from collections.abc import Callable, Collection, Iterator
from typing import TYPE_CHECKING, TypeVar

from tqdm import tqdm

from pointsec_ros.clouds.cloud import Cloud
from pointsec_ros.clouds.records import Record, Recording
from pointsec_ros.errors import CloudError, PointSecError

if TYPE_CHECKING:
    from pointsec_ros.pipeline import Perceiver

Result = TypeVar("Result")


def perceiver(options: Namespace) -> "Perceiver":
    from pointsec_ros.pipeline import Perceiver

    return Perceiver(options.model or "lidar", options.device, options.schedule, options.seed)


def each(
    recording: Recording, names: Collection[str], work: Callable[[Record], Result]
) -> Iterator[Result]:
    """With a progress bar, and with each error saying which message it is about."""
    records = recording.read(names)
    with tqdm(records, total=recording.count(names), unit=" messages", disable=None) as progress:
        for number, record in enumerate(progress, 1):
            try:
                yield work(record)
            except PointSecError as error:
                raise PointSecError(f"{recording.name}, message {number}: {error}") from error


def sweep_topic(recording: Recording, wanted: str | None) -> str:
    """The cloud topic, once it is known to hold at least one point."""
    name = recording.cloud_topic(wanted)
    if not any(len(Cloud.from_wire(record.wire)) for record in recording.read([name])):
        raise CloudError(f"{recording.name} is empty: it holds no points")
    return name
