"""What several commands share."""

import logging
from argparse import Namespace
from collections.abc import Callable, Collection, Iterable, Iterator
from pathlib import Path
from typing import TYPE_CHECKING, TypeVar

from tqdm import tqdm

from pointsec_ros.cli.start_up import loading, require_room_for_torch
from pointsec_ros.clouds.records import Record, Recording
from pointsec_ros.clouds.sources import Setbacks
from pointsec_ros.errors import CloudError, PointSecError

if TYPE_CHECKING:
    from pointsec_ros.pipeline import Perceiver
    from pointsec_ros.recordings.verdict import Verdict

Result = TypeVar("Result")
_log = logging.getLogger(__name__)


def perceiver(options: Namespace) -> "Perceiver":
    require_room_for_torch()
    with loading():
        from pointsec_ros.networks.bundle import DEFAULT_BUNDLE
        from pointsec_ros.pipeline import Perceiver

        model = options.model or DEFAULT_BUNDLE, options.device, options.schedule, options.seed
        return Perceiver(*model, up=options.up, origin=options.origin, body=options.body)


def perceiver_for(options: Namespace, recording: Recording) -> "Perceiver":
    """It takes the sensors' mounts from the recording's /tf_static."""
    perceive = perceiver(options)
    from pointsec_ros.recordings.mounts import read_static_transforms

    read_static_transforms(recording, perceive.mount.transforms)
    return perceive


def portable(options: Namespace) -> Namespace:
    """For a worker, whose working directory may be another."""
    from pointsec_ros.networks.bundle import shipped_bundles

    paths = {name: vars(options).get(name) for name in ("keys", "model")}
    found = {
        name: str(Path(path).absolute())
        for name, path in paths.items()
        if path and path not in shipped_bundles() and Path(path).exists()
    }
    readers = [str(Path(path).absolute()) for path in vars(options).get("to") or ()]
    return Namespace(**vars(options) | found | {"to": readers})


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
    name, losses = recording.cloud_topic(wanted), list[str]()
    for record in recording.stored([name], losses.append):
        try:
            if len(record.cloud().checked()):
                return name
        except CloudError as error:
            losses.append(f"{recording.name} has no usable cloud: {error}")
    raise CloudError(losses[0] if losses else f"{recording.name} is empty: it holds no points")


def report(verdict: "Verdict") -> None:
    """For a command whose own output is something else."""
    for line in (*verdict.faults, *verdict.notes):
        _log.warning("%s", line)
    if verdict.faults:
        raise PointSecError(f"the recording is {verdict.summary}")
    if verdict.notes:
        _log.warning("the recording is %s", verdict.summary)


def fail_if_left_out(setbacks: Setbacks) -> None:
    if setbacks.count:
        raise PointSecError(f"done, except for the {setbacks.count} cloud(s) left out")
