"""What several commands share."""

from argparse import Namespace
from collections.abc import Callable, Collection, Iterable, Iterator
from pathlib import Path
from typing import TYPE_CHECKING, TypeVar, overload

from tqdm import tqdm

from pointsec_ros.clouds.cloud import Cloud
from pointsec_ros.clouds.records import Record, Recording
from pointsec_ros.clouds.sources import Setbacks
from pointsec_ros.errors import CloudError, PointSecError
from pointsec_ros.networks.bundle import shipped_bundles

if TYPE_CHECKING:
    from pointsec_ros.pipeline import Perceiver

Result = TypeVar("Result")


@overload
def perceiver(options: Namespace) -> "Perceiver": ...
@overload
def perceiver(options: Namespace, kind: Callable[..., Result]) -> Result: ...
def perceiver(options: Namespace, kind: Callable[..., object] | None = None) -> object:
    from pointsec_ros.pipeline import Perceiver

    model = options.model or "lidar", options.device, options.schedule, options.seed
    return (kind or Perceiver)(*model, up=options.up, origin=options.origin)


def portable(options: Namespace) -> Namespace:
    """For a worker, whose working directory may be another."""
    paths = {name: vars(options).get(name) for name in ("keys", "model")}
    found = {
        name: str(Path(path).absolute())
        for name, path in paths.items()
        if path and path not in shipped_bundles() and Path(path).exists()
    }
    return Namespace(**vars(options) | found)


def progress(recording: Recording, names: Collection[str]) -> Iterable[Record]:
    return tqdm(recording.read(names), total=recording.count(names), unit=" messages", disable=None)


def each(
    recording: Recording, names: Collection[str], work: Callable[[Record], Result]
) -> Iterator[Result]:
    """With each error saying which message it is about."""
    for number, record in enumerate(progress(recording, names), 1):
        try:
            yield work(record)
        except PointSecError as error:
            raise PointSecError(f"{recording.name}, message {number}: {error}") from error


def sweep_topic(recording: Recording, wanted: str | None) -> str:
    """The cloud topic, once it is known to hold at least one point."""
    name, problem = recording.cloud_topic(wanted), None
    for record in recording.read([name]):
        try:
            if len(Cloud.from_wire(record.wire).checked()):
                return name
        except CloudError as error:
            problem = problem or f"{recording.name} has no usable cloud: {error}"
    raise CloudError(problem or f"{recording.name} is empty: it holds no points")


def fail_if_left_out(setbacks: Setbacks) -> None:
    if setbacks.count:
        raise PointSecError(f"done, except for the {setbacks.count} cloud(s) left out")
