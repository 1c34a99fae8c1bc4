"""What a model bundle says of itself. Reading this needs no Torch."""

from pathlib import Path
from typing import Annotated, Literal

from pydantic import BaseModel, ConfigDict, Field, NonNegativeFloat, PositiveInt, ValidationError

from pointsec_ros.errors import PointSecError, first_fault

SHIPPED = Path(__file__).parents[1] / "models"
DEFAULT_BUNDLE = SHIPPED / "lidar"
CONFIG_FILE = "config.json"
WEIGHTS_FILE = "weights.safetensors"
DEPTHS = (5, 10, 15, 20)  # the paper's, one for each quartile of the clean data's distortion
Depth = Annotated[int, Field(ge=1, le=max(DEPTHS))]


class Strict(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid", populate_by_name=True)


class Level(Strict):
    centres: PositiveInt
    neighbours: PositiveInt
    width: PositiveInt
    hops: int = 0


class Network(Strict):
    width: PositiveInt  # at full resolution
    levels: tuple[Level, ...]
    summary: PositiveInt


class DepthSchedule(Strict):
    """The rounds that follow the probe, for objects that it moves this far or further."""

    least_shift: NonNegativeFloat  # 1 is the shift that a fifth of clean objects pass
    depths: tuple[Depth, ...] = Field(min_length=1, max_length=8)


class Denoising(Network):
    damage: NonNegativeFloat = 0  # the shift that it expects beside the noise
    polish: bool = False  # a second, local pass
    # The fast schedule: one round at a depth for each quartile, or else a probe and then rounds.
    depths: tuple[Depth, Depth, Depth, Depth] = DEPTHS
    depth_schedules: tuple[DepthSchedule, ...] = Field((), alias="courses")


class Config(Strict):
    format: Literal[1] = 1
    classes: tuple[str, ...] = Field(min_length=1, max_length=256)
    parts: tuple[int, ...] = ()  # the class that owns each part
    metric: bool  # upright objects in metres, whose size counts; or else shapes in the unit ball
    points: PositiveInt
    code: PositiveInt
    denoiser: Denoising
    encoder: Network
    # The segmenter's width at each of its levels. Without one, distance alone makes the objects.
    segmenter: Annotated[tuple[PositiveInt, ...], Field(min_length=5, max_length=5)] | None = None

    @property
    def spread(self) -> int:
        """How many of an object's first points the denoiser takes as its coarse level."""
        return self.denoiser.levels[0].centres


def shipped_bundles() -> list[str]:
    return sorted(path.parent.name for path in SHIPPED.glob(f"*/{CONFIG_FILE}"))


def find_bundle(name: str | Path) -> Path:
    """The folder of a shipped bundle's name, or of a path."""
    folder = Path(name).expanduser()
    if name in shipped_bundles():
        if (folder / CONFIG_FILE).is_file() and not folder.samefile(SHIPPED / name):
            raise PointSecError(
                f"'{name}' names both a shipped model and a folder here: "
                f"give ./{name} for your own, or {SHIPPED / name}"
            )
        return SHIPPED / name
    if not (folder / CONFIG_FILE).is_file():
        raise PointSecError(
            f"no model '{name}': give {', '.join(shipped_bundles())}, "
            "or a folder made by 'pointsec train'"
        )
    return folder


def read_config(name: str | Path) -> Config:
    path = find_bundle(name) / CONFIG_FILE
    try:
        return Config.model_validate_json(path.read_text(encoding="utf-8-sig", errors="replace"))
    except ValidationError as error:
        raise PointSecError(f"{path} is not a bundle's: {' '.join(first_fault(error))}") from error
