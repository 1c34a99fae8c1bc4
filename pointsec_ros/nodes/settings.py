"""Each node's parameters. config/pointsec.yaml shows them all."""

from typing import TYPE_CHECKING, Annotated, Literal

from pydantic import BaseModel, BeforeValidator, ConfigDict, Field

from pointsec_ros import topics

if TYPE_CHECKING:
    from pointsec_ros.pipeline import Perceiver


def _as_typed(value: object) -> object:
    """YAML reads y as true, and [0, 0, 1] as a list."""
    return "y" if value is True else ",".join(map(str, value)) if isinstance(value, list) else value


Direction = Annotated[str, BeforeValidator(_as_typed)]
Device = Annotated[str, Field(description="auto, cpu, cuda or cuda:N")]


class Settings(BaseModel):
    model_config = ConfigDict(frozen=True, coerce_numbers_to_str=True)

    topic: str = Field("points", description="The topic to read")


class PurifySettings(Settings):
    model: str = Field("lidar", description="A shipped bundle's name, or a bundle's folder")
    device: Device = "auto"
    schedule: Literal["fast", "paper"] = Field("fast", description="The purifier's schedule")
    seed: int = Field(-1, description="Fixes the purifier's noise, for tests only; -1 does not")
    up: Direction = Field(
        "auto", description="The cloud's up: auto, an axis such as z or -y, or x,y,z"
    )
    origin: Direction = Field("auto", description="Where the sensor is: auto, middle, or x,y,z")

    def perceiver(self) -> "Perceiver":
        from pointsec_ros.pipeline import Perceiver

        seed = self.seed if self.seed >= 0 else None
        return Perceiver(
            self.model, self.device, self.schedule, seed, up=self.up, origin=self.origin
        )


class ProtectSettings(PurifySettings):
    keys: str = Field("", description="The vehicle's key folder")
    disclose: Literal["none", "class", "position"] = Field("class", description="What is public")
    objects_only: bool = Field(False, description="Leave the original sweeps out for good")


class DecryptSettings(Settings):
    topic: str = Field(topics.PROTECTED.name[1:], description="The protected topic to read")
    keys: str = Field("", description="The reader's key folder")
    device: Device = "auto"
    allow_replay: bool = Field(False, description="Accept old messages, as from a bag")
    max_age: float = Field(30.0, gt=0, description="Seconds for which a message counts as live")


class ClassifySettings(Settings):
    topic: str = Field(topics.LATENT.name[1:], description="The latent topic to read")
    model: str = Field("", description="The vehicle's bundle, if it is not a shipped one")
