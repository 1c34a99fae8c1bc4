"""A sweep's two paths joined: its original and its objects, sealed into the public messages."""

import logging
import math
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from dataclasses import dataclass, field, replace
from typing import TypeVar

import numpy as np

from pointsec_ros.clouds.cloud import Cloud
from pointsec_ros.clouds.messages import POINT_CLOUD, Header, deserialise
from pointsec_ros.clouds.records import Record
from pointsec_ros.errors import CloudError, PointSecError
from pointsec_ros.latent.objects import LatentObjects, flow_arrays, hide
from pointsec_ros.pipeline import Perceiver
from pointsec_ros.scene.tracking import Tracker
from pointsec_ros.seal import topics
from pointsec_ros.seal.envelope import Kind
from pointsec_ros.seal.keys import VehicleKeys, throwaway_pair
from pointsec_ros.seal.message_keys import Box, MessageKey
from pointsec_ros.seal.publication import MaskedObjects, Publisher
from pointsec_ros.seal.streams import Session, Stream, stamped
from pointsec_ros.seal.topics import Publication

Complain = Callable[[PointSecError], None]
Result = TypeVar("Result")
_log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Sweep:
    """A record on its way through, with the key of the message that will hold it."""

    record: Record
    header: Header
    cloud: Cloud | None  # None if it is malformed
    key: MessageKey = field(default_factory=MessageKey)

    @classmethod
    def read(cls, record: Record, complain: Complain) -> "Sweep":
        cloud = _attempt(lambda: record.cloud().checked(), complain)
        header = Header(record.time_ns) if cloud is None else cloud.header
        if cloud is None:
            with suppress(CloudError):
                header = Header.of(deserialise(POINT_CLOUD, record.wire))
        return cls(record, replace(stamped(header.stamp_ns), frame_id=header.frame_id), cloud)


class Protector:
    """A cloud's record in, the public messages out. A node calls the steps one by one."""

    def __init__(
        self,
        keys: VehicleKeys,
        perceiver: Perceiver,
        disclose: str = "class",
        *,
        originals: bool = True,
        stream: Stream | None = None,
    ) -> None:
        self.originals = originals
        self.perceiver, model = perceiver, perceiver.model
        self._flow = flow_arrays(model.point_flow)
        self._tracker = Tracker(model.config.classes) if model.config.metric else None
        self._sealing = ThreadPoolExecutor(1)  # seals the original while its objects are found
        stream = stream or Session(keys).stream(topics.PROTECTED.name)
        self.publisher = Publisher(stream, model.config, model.digest, disclose)

    def __call__(
        self, record: Record, complain: Complain = _log.error, room: float = math.inf
    ) -> Publication:
        """A sweep whose objects cannot be found is still sealed whole, without classes.

        Padding never takes the two boxes past `room` bytes.
        """
        sweep = Sweep.read(record, complain)
        original = self._sealing.submit(self.lock, sweep, room)
        found = self.perceive(sweep, complain)
        return self.publish(sweep, original.result(), found, room=room)

    def seal(self, record: Record, found: LatentObjects | None) -> Publication:
        """With the objects that the caller has found."""
        sweep = Sweep.read(record, _log.error)
        return self.publish(sweep, self.lock(sweep), found)

    def lock(self, sweep: Sweep, room: float = math.inf) -> Box | None:
        if not self.originals:
            return None
        return self.publisher.lock_original(sweep.key, sweep.record, sweep.cloud, room)

    def perceive(self, sweep: Sweep, complain: Complain) -> LatentObjects | None:
        cloud = sweep.cloud
        return None if cloud is None else _attempt(lambda: self.perceiver.encode(cloud), complain)

    def publish(
        self,
        sweep: Sweep,
        original: Box | None,
        found: LatentObjects | None,
        kind: Kind = Kind.SWEEP,
        room: float = math.inf,
    ) -> Publication:
        """Call it in the order of the sweeps, which the tracks follow."""
        objects = _attempt(lambda: self._masked(sweep, found), _log.error) if found else None
        if not original and not objects:
            self.publisher.stream.lost += 1
            return {}
        return self.publisher.publish(
            sweep.header, sweep.record.time_ns, sweep.key, original, objects, kind, room
        )

    def _masked(self, sweep: Sweep, found: LatentObjects) -> MaskedObjects:
        arrays, totals = dict(self._flow), None
        if self._tracker:
            tracks = self._tracker.update_latent(found, sweep.header.stamp_ns)
            components = np.broadcast_to(tracks.classes[:, None], found.components.shape)
            found = replace(
                found, classes=tracks.classes, scores=tracks.scores, components=components
            )
            arrays |= {"tracks": tracks.ids, "velocities": tracks.velocities}
            totals = tracks.totals
        arrays |= hide(found, sweep.key.mask_key)
        return MaskedObjects(arrays, found.components, found.places[:, :2], totals)


def warm_up(perceiver: Perceiver) -> None:
    """So that a live stream's first sweep is as quick as the rest."""
    with perceiver.warming_up() as sweep:
        Protector(throwaway_pair()[0], perceiver)(Record.of(sweep))


def _attempt(step: Callable[[], Result], complain: Complain) -> Result | None:
    """Whatever goes wrong with a sweep's objects, its original is still to be sealed."""
    try:
        return step()
    except PointSecError as error:
        complain(error)
    except Exception as error:  # its text could hold geometry
        complain(PointSecError(f"perception failed with an unexpected {type(error).__name__}"))
    return None
