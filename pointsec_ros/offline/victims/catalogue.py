"""The classifiers that `pointsec train` knows, and the files that hold one."""

import hashlib
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

import safetensors.torch
import torch
from pydantic import PositiveFloat, ValidationError
from torch import Tensor, nn

from pointsec_ros.errors import PointSecError
from pointsec_ros.networks.bundle import WEIGHTS_FILE, Strict
from pointsec_ros.networks.layers import fold_norms
from pointsec_ros.offline.victims.curvenet import CurveNet
from pointsec_ros.offline.victims.dgcnn import DGCNN
from pointsec_ros.offline.victims.pct import PCT
from pointsec_ros.offline.victims.pointconv import PointConv
from pointsec_ros.offline.victims.pointnet import PointNet

CARD_FILE = "victim.json"
# Each network, and the share of its published widths at which two cores can train and attack it.
ARCHITECTURES: dict[str, tuple[Callable[[int, float], nn.Module], float]] = {
    "pointnet": (PointNet, 0.375),
    "dgcnn": (DGCNN, 0.1875),
    "pct": (PCT, 0.25),
    "pointconv": (PointConv, 0.25),
    "curvenet": (CurveNet, 0.25),
}


class Card(Strict):
    architecture: str
    width: PositiveFloat
    classes: tuple[str, ...]

    def build(self) -> nn.Module:
        return ARCHITECTURES[self.architecture][0](len(self.classes), self.width)


def save_victim(network: nn.Module, card: Card, folder: Path) -> None:
    (folder / CARD_FILE).write_text(card.model_dump_json(indent=2) + "\n")
    (folder / WEIGHTS_FILE).write_bytes(safetensors.torch.save(network.state_dict()))


def load_victim(path: Path, classes: tuple[str, ...], device: torch.device) -> "Victim":
    """A folder made by `pointsec train`, or a file written by `torch.export.save`."""
    if path.is_dir():
        try:
            card = Card.model_validate_json((path / CARD_FILE).read_bytes())
            network = card.build()
            network.load_state_dict(safetensors.torch.load_file(path / WEIGHTS_FILE))
        except (
            OSError,
            ValidationError,
            KeyError,
            RuntimeError,
            safetensors.SafetensorError,
        ) as error:
            raise PointSecError(f"{path} is not a victim made by 'pointsec train'") from error
        if card.classes != classes:
            raise PointSecError(f"{path} was trained on other classes than this set's")
        fold_norms(network.eval())
        return Victim(
            network.to(device).requires_grad_(False),
            card.architecture,
            len(classes),
            _digest(path / WEIGHTS_FILE),
        )
    if not path.is_file() or path.suffix.lower() != ".pt2":
        raise PointSecError(f"{path} is neither a victim's folder nor a .pt2 file of torch.export")
    try:
        network = torch.export.load(path).module()
    except Exception as error:
        raise PointSecError(f"torch.export cannot load {path}: {error}") from error
    return Victim(network.to(device).requires_grad_(False), path.stem, len(classes), _digest(path))


def _digest(path: Path) -> str:
    return hashlib.sha256(path.read_bytes()).hexdigest()


@dataclass(frozen=True)
class Victim:
    """A classifier under test, held to the interface that the attacks need."""

    network: Callable[[Tensor], Tensor]
    name: str
    classes: int
    digest: str

    def __call__(self, points: Tensor) -> Tensor:
        wanted = f"{self.name} must map (B, N, 3) to (B, {self.classes}), for any B and N"
        try:
            scores = self.network(points)
        except (RuntimeError, AssertionError) as error:
            raise PointSecError(f"{wanted}; on {tuple(points.shape)} it says: {error}") from error
        if not isinstance(scores, Tensor) or scores.shape != (len(points), self.classes):
            raise PointSecError(wanted)
        return scores
