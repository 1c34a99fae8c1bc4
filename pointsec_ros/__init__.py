"""PointSec: purify, classify and encrypt LiDAR sweeps."""

from importlib import import_module
from pkgutil import extend_path
from typing import TYPE_CHECKING, Any

from pointsec_ros.compute.threads import spin_briefly

if TYPE_CHECKING:
    from pointsec_ros.clouds.sources import read_clouds
    from pointsec_ros.errors import PointSecError
    from pointsec_ros.model import load_model
    from pointsec_ros.pipeline import Perceiver
    from pointsec_ros.scene.tracking import Tracker
    from pointsec_ros.seal.proof import ClassesChecker

__all__ = ["ClassesChecker", "Perceiver", "PointSecError", "Tracker", "load_model", "read_clouds"]
__path__ = extend_path(__path__, __name__)  # the generated `msg` may be installed apart
spin_briefly()

# Imported on first use: Torch takes seconds, and consumers of the messages do not have it.
_HOMES = {
    "ClassesChecker": "seal.proof",
    "Perceiver": "pipeline",
    "PointSecError": "errors",
    "Tracker": "scene.tracking",
    "load_model": "model",
    "read_clouds": "clouds.sources",
}


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(f"{__name__}.{_HOMES[name]}"), name)
