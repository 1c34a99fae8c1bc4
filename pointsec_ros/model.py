"""A trained bundle, ready to purify, classify and encode objects."""

import copy
import hashlib
import secrets
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from random import Random

import numpy as np
import safetensors.torch
import torch
from numpy.typing import ArrayLike
from torch import Tensor, nn

from pointsec_ros.arrays import Floats, Ints
from pointsec_ros.compute import kernels
from pointsec_ros.compute.devices import choose_device
from pointsec_ros.compute.kernels.packing import Packing
from pointsec_ros.compute.tuning import Graphed, Step, Tuning, bucket_size, in_buckets
from pointsec_ros.errors import PointSecError
from pointsec_ros.latent.encoder import Encoder, Encoding
from pointsec_ros.latent.flows import PointFlow
from pointsec_ros.networks.bundle import CONFIG_FILE, WEIGHTS_FILE, Config, find_bundle, read_config
from pointsec_ros.networks.layers import fold_norms
from pointsec_ros.purify.patches import deal_patches
from pointsec_ros.purify.purifier import Purifier
from pointsec_ros.purify.schedule import Schedule, find_schedule
from pointsec_ros.scene.objects import Objects, bounding_balls, sample_batch

_POINTS_AT_ONCE = {"cpu": 1 << 15, "cuda": 1 << 17}  # memory stays flat however many objects come


@dataclass(frozen=True)
class Recognition:
    points: Tensor  # (B, N, 3) purified, in the frame of the input
    distinct: Tensor  # (B,) how many of them differ
    codes: Tensor  # (B, code)
    classes: Tensor  # (B,)
    components: Tensor  # (B, N) each point's part, or its object's class where there are no parts


class Model(nn.Module):
    part_owners: Tensor

    def __init__(self, config: Config, schedule: str = "fast", seed: int | None = None) -> None:
        super().__init__()
        self.config, self.schedule = config, find_schedule(schedule, config.denoiser)
        self.purifier = Purifier(config)
        self.encoder = Encoder(config)
        self.point_flow = PointFlow(config.code)
        self.register_buffer("part_owners", torch.tensor(config.parts), persistent=False)
        self.digest = ""
        self._seeds = secrets.SystemRandom() if seed is None else Random(seed)
        self._half = False
        self._step: Step = self._recognise

    @property
    def classes(self) -> list[str]:
        return list(self.config.classes)

    @property
    def device(self) -> torch.device:
        return self.purifier.sigmas.device

    def on(self, schedule: Schedule) -> "Model":
        """The same networks on another schedule, without CUDA graphs."""
        twin = copy.copy(self)
        twin.schedule, twin._step = schedule, twin._recognise
        return twin

    @torch.inference_mode()
    def purify(self, points: ArrayLike) -> Floats:
        """(B, N, 3) objects in, purified objects out: point for point, in the same frame."""
        batch, origins = self._upload(points)
        count, size, _ = batch.shape
        starts = torch.arange(count + 1, device=self.device) * size
        purified = self.purify_points(batch.flatten(0, 1), starts).view(batch.shape)
        return purified.cpu().numpy() + origins

    @torch.inference_mode()
    def classify(self, points: ArrayLike) -> Ints:
        """(B,) indices into `classes`, of the objects once purified."""
        objects = sample_batch(self._upload(points)[0], self.config.points)
        return self.recognise(objects).classes.cpu().numpy()

    @torch.inference_mode()
    def segment(self, points: ArrayLike) -> Ints:
        """(B, N) part indices of the points as they are: `purify` any that may be attacked."""
        if not self.config.parts:
            raise PointSecError("this model has no parts: train one on data with part labels")
        batch = self._upload(points)[0]
        objects = sample_batch(batch, self.config.points)
        asked, sampled = Packing.whole(batch), Packing(objects.distinct, self.config.points)
        nearest = kernels.neighbours(
            batch.flatten(0, 1), asked, objects.points.flatten(0, 1), sampled, 1
        )
        parts = self.recognise(objects, purify=False).components.flatten()
        return parts[nearest].view(batch.shape[:2]).cpu().numpy()

    def recognise(self, objects: Objects, *, purify: bool = True) -> Recognition:
        """Purify the objects, then encode and classify them."""
        if not objects:
            nothing = objects.points[..., 0].long()
            codes = objects.points.new_empty((0, self.config.code))
            return Recognition(objects.points, objects.distinct, codes, nothing[:, 0], nothing)
        batches = (objects[rows] for rows in self._slices(len(objects)))
        step = self._step if purify else partial(self._recognise, purify=False)
        parts = [step(*vars(some).values(), self._draw(some.points)) for some in batches]
        return Recognition(*map(torch.cat, zip(*parts, strict=True)))

    def purify_points(self, xyz: Tensor, starts: Tensor) -> Tensor:
        """Purify every point of objects of any size: object i is xyz[starts[i]:starts[i + 1]]."""
        config = self.config
        rows, distinct = deal_patches(
            xyz, starts, config.points, config.spread, local=config.metric
        )
        purified = torch.empty_like(xyz)
        for some in self._slices(len(rows)):
            points, centre, unit = self.normalise(xyz[rows[some]])
            points = self.purifier(points, distinct[some], self.schedule, self._draw)
            purified[rows[some]] = points * unit + centre
        return purified

    def diagnose(self, points: Tensor) -> tuple[Tensor, Tensor]:
        """The distortion (B,) of each object of (B, N, 3), and the depth that is chosen by it."""
        objects = sample_batch(points, self.config.points)
        points, distinct = self.normalise(objects.points)[0], objects.distinct
        distortions = self.purifier.distortions(points, distinct, self.schedule)
        return distortions, self.purifier.choose_depth(distortions, distinct, self.schedule)

    def normalise(self, points: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        """The points as the networks take them, and the centre and unit that undo it."""
        centre, radius = bounding_balls(points)
        unit = torch.ones_like(radius) if self.config.metric else radius
        return (points - centre) / unit, centre, unit

    def components(self, encoding: Encoding, classes: Tensor, size: int) -> Tensor:
        if encoding.part_scores is None:
            return classes[:, None].expand(-1, size)
        foreign = self.part_owners != classes[:, None, None]
        return encoding.part_scores.masked_fill(foreign, -torch.inf).argmax(2)

    def save(self, folder: Path) -> None:
        folder.mkdir(parents=True, exist_ok=True)
        (folder / CONFIG_FILE).write_text(self.config.model_dump_json(indent=2) + "\n")
        (folder / WEIGHTS_FILE).write_bytes(safetensors.torch.save(self.state_dict()))

    def tune(self, tuning: Tuning) -> None:
        self._half, self._step = tuning.half, self._recognise
        if tuning.graphs and self.device.type == "cuda" and self.schedule.single_pass:
            self._step = in_buckets(Graphed(self._recognise))
            # Capture each bucket now, the largest first so that the rest fit in its memory.
            for count in sorted({*map(bucket_size, range(1, self._batch + 1))}, reverse=True):
                points = torch.randn(count, self.config.points, 3, device=self.device)
                with torch.inference_mode():
                    self.recognise(sample_batch(points, self.config.points))

    def _recognise(
        self,
        points: Tensor,
        distinct: Tensor,
        context: Tensor,
        noise: Tensor,
        *,
        purify: bool = True,
    ) -> tuple[Tensor, ...]:
        """The first noise comes from outside, so that a single pass can be a CUDA graph."""
        points, centre, unit = self.normalise(points)
        drawn = [noise]

        def draw(like: Tensor) -> Tensor:
            return drawn.pop() if drawn else self._draw(like)

        with torch.autocast(self.device.type, torch.bfloat16, self._half, cache_enabled=False):
            points = self.purifier(points, distinct, self.schedule, draw) if purify else points
            encoding = self.encoder(Objects(points, distinct, context))
        classes = encoding.class_scores.argmax(1)
        components = self.components(encoding, classes, points.shape[1])
        return points * unit + centre, distinct, encoding.codes, classes, components

    def _draw(self, like: Tensor) -> Tensor:
        generator = torch.Generator(like.device).manual_seed(self._seeds.getrandbits(63))
        return torch.randn(like.shape, generator=generator, device=like.device)

    @property
    def _batch(self) -> int:
        return max(1, _POINTS_AT_ONCE[self.device.type] // self.config.points)

    def _slices(self, count: int) -> list[slice]:
        return [slice(first, first + self._batch) for first in range(0, count, self._batch)]

    def _upload(self, points: ArrayLike) -> tuple[Tensor, Floats]:
        """Each object relative to its first point, so that float32 holds it wherever it lies."""
        array = np.asarray(points)
        if array.ndim != 3 or array.shape[2] != 3 or not array.shape[1]:
            raise PointSecError(f"objects must have the shape (B, N, 3), not {array.shape}")
        if not np.isfinite(array).all():
            raise PointSecError("objects must not hold NaN or infinity")
        array = array.astype(np.result_type(array, np.float32), copy=False)
        origins = array[:, :1]
        relative = np.ascontiguousarray(array - origins, np.float32)
        return torch.from_numpy(relative).to(self.device), origins


def load_model(
    name: str | Path = "lidar",
    device: str = "auto",
    schedule: str = "fast",
    seed: int | None = None,
) -> Model:
    """A shipped bundle by name, or one made by `pointsec train` by path.

    The purifier's noise is unpredictable unless `seed` is given.
    """
    model, path = Model(read_config(name), schedule, seed), find_bundle(name) / WEIGHTS_FILE
    try:
        weights = path.read_bytes()
        model.load_state_dict(safetensors.torch.load(weights))
    except (OSError, RuntimeError, safetensors.SafetensorError) as error:
        raise PointSecError(f"{path} is missing, damaged, or does not fit {CONFIG_FILE}") from error
    model.digest = hashlib.sha256(weights).hexdigest()
    fold_norms(model.eval())
    return model.to(choose_device(device)).requires_grad_(False)
