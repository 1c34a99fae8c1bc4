"""A bundle's networks, to and from its folder."""

import hashlib
from pathlib import Path

import safetensors.torch
from torch import nn

from pointsec_ros.errors import PointSecError
from pointsec_ros.networks.bundle import CONFIG_FILE, WEIGHTS_FILE, Config


def write_bundle(folder: Path, config: Config, networks: nn.Module) -> None:
    folder.mkdir(parents=True, exist_ok=True)
    (folder / CONFIG_FILE).write_text(config.model_dump_json(indent=2, by_alias=True) + "\n")
    (folder / WEIGHTS_FILE).write_bytes(safetensors.torch.save(networks.state_dict()))


def load_weights(folder: Path, networks: nn.Module) -> str:
    """Gives their SHA-256."""
    path = folder / WEIGHTS_FILE
    try:
        weights = path.read_bytes()
        networks.load_state_dict(safetensors.torch.load(weights))
    except (OSError, RuntimeError, safetensors.SafetensorError) as error:
        raise PointSecError(f"{path} is missing, damaged, or does not fit {CONFIG_FILE}") from error
    return hashlib.sha256(weights).hexdigest()
