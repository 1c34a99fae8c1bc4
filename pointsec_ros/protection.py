"""A sweep's two paths joined: its original and its objects, sealed into the public messages."""

import logging
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor

from pointsec_ros.clouds.cloud import Cloud
from pointsec_ros.clouds.records import Record
from pointsec_ros.errors import FrameError
from pointsec_ros.latent.objects import LatentObjects, flow_arrays, hide
from pointsec_ros.pipeline import Perceiver
from pointsec_ros.seal.envelope import ORIGINAL, MessageKey
from pointsec_ros.seal.keys import VehicleKeys
from pointsec_ros.seal.publication import Publisher
from pointsec_ros.seal.topics import Publication

_log = logging.getLogger(__name__)


class Protector:
    """A PointCloud2 in, the public messages out."""

    def __init__(
        self,
        keys: VehicleKeys,
        perceiver: Perceiver,
        disclose: str = "class",
        *,
        originals: bool = True,
    ) -> None:
        self._originals = originals
        self.perceiver, model = perceiver, perceiver.model
        self._flow = flow_arrays(model.point_flow)
        self._sealing = ThreadPoolExecutor(1)  # seals the original while its objects are found
        self.publisher = Publisher(keys, model.config, model.digest, disclose)
        with perceiver.warming_up() as sweep:
            self(Record.of(sweep))
        self.publisher.restart()

    def __call__(
        self, record: Record, complain: Callable[[FrameError], None] = _log.error
    ) -> Publication:
        """A sweep in the wrong frame is still sealed whole, but has no objects and no classes."""
        cloud, key = Cloud.from_wire(record.wire).checked(), MessageKey()
        original = (
            self._sealing.submit(self.publisher.lock_original, key, record, cloud.point_step)
            if self._originals
            else self._sealing.submit(key.lock, ORIGINAL, b"")
        )
        try:
            found, perceived = self.perceiver.encode(cloud), True
        except FrameError as error:
            complain(error)
            found, perceived = LatentObjects.none(self.perceiver.model.config), False
        arrays = hide(found, key.mask_key) | self._flow
        self.perceiver.after_stage("flow and mask")
        components = found.components if perceived else None
        publication = self.publisher.publish(
            cloud.header, key, original.result(), arrays, components
        )
        self.perceiver.after_stage("seal")
        return publication
