"""Each node's parameters. config/pointsec.yaml shows them all."""

import logging
from typing import TYPE_CHECKING, Annotated, Literal

from pydantic import BaseModel, BeforeValidator, ConfigDict, Field

from pointsec_ros.seal import topics

if TYPE_CHECKING:
    from pointsec_ros.pipeline import Perceiver

_log = logging.getLogger(__name__)


def _as_typed(value: object) -> object:
    """YAML reads y as true, and [0, 0, 1] as a list."""
    return "y" if value is True else ",".join(map(str, value)) if isinstance(value, list) else value


Direction = Annotated[str, BeforeValidator(_as_typed)]


class Settings(BaseModel):
    model_config = ConfigDict(frozen=True, coerce_numbers_to_str=True)

    topic: str = "points"


class PurifySettings(Settings):
    model: str = "lidar"
    device: str = "auto"
    schedule: Literal["fast", "paper"] = "fast"
    seed: int = -1  # unpredictable
    up: Direction = "auto"
    origin: Direction = "auto"
    body: Direction = "auto"

    def perceiver(self) -> "Perceiver":
        _log.info("loading the model")
        from pointsec_ros.pipeline import Perceiver

        seed = self.seed if self.seed >= 0 else None
        return Perceiver(
            self.model,
            self.device,
            self.schedule,
            seed,
            up=self.up,
            origin=self.origin,
            body=self.body,
        )


class ProtectSettings(PurifySettings):
    keys: str = ""
    disclose: Literal["none", "class", "position"] = "class"
    objects_only: bool = False
    remote_driver: bool = False


class DecryptSettings(Settings):
    topic: str = topics.PROTECTED.name[1:]
    keys: str = ""
    device: str = "auto"
    vehicle: str = ""
    stream: str = ""
    allow_replay: bool = False
    max_age: float = Field(30.0, gt=0)


class ClassifySettings(Settings):
    topic: str = topics.LATENT.name[1:]
    model: str = ""
