"""A topic's offered QoS profiles, as rosbag2 stores them.

Up to Iron a policy is stored as its number in rmw/types.h, and from Jazzy as its name. Every
release reads the numbers, and none reads a profile that lacks a key.
"""

from functools import lru_cache
from typing import Any

from pointsec_ros.clouds.yaml_text import dump_yaml, load_yaml

_POLICIES = {
    "history": ["system_default", "keep_last", "keep_all", "unknown"],
    "reliability": ["system_default", "reliable", "best_effort", "unknown", "best_available"],
    "durability": ["system_default", "transient_local", "volatile", "unknown", "best_available"],
    "liveliness": [
        *("system_default", "automatic", "manual_by_node", "manual_by_topic"),
        *("unknown", "best_available"),
    ],
}
_DURATIONS = ("deadline", "lifespan", "liveliness_lease_duration")
_FLAG = "avoid_ros_namespace_conventions"

LATCHED = "- {history: keep_last, depth: 1, reliability: reliable, durability: transient_local}"


@lru_cache(maxsize=4096)
def portable(text: str) -> str | None:
    """The profiles in the form that every release reads. None if they make no sense."""
    stored, profiles = _profiles(text)
    if profiles is None:
        return None
    return text if _as_text(profiles) == stored or not text else dump_yaml(profiles).strip()


def is_transient_local(text: str) -> bool:
    wanted = _POLICIES["durability"].index("transient_local")
    return any(profile["durability"] == wanted for profile in _profiles(text)[1] or ())


def _profiles(text: str) -> tuple[Any, list[dict[str, Any]] | None]:
    stored = load_yaml(text) if text else []
    try:
        return stored, [_completed(profile) for profile in stored]
    except (TypeError, ValueError, AttributeError):
        return stored, None


def _completed(stored: dict[str, Any]) -> dict[str, Any]:
    """A zero means the default, for every key."""
    profile: dict[str, Any] = {"depth": int(stored.get("depth", 0))}
    for key, names in _POLICIES.items():
        value = stored.get(key, "0")
        profile[key] = int(value) if value.isdigit() else names.index(value.lower())
    for key in _DURATIONS:
        profile[key] = {unit: int(stored.get(key, {}).get(unit, 0)) for unit in ("sec", "nsec")}
    return profile | {_FLAG: stored.get(_FLAG, "").lower() == "true"}


def _as_text(value: Any) -> Any:
    if isinstance(value, list):
        return [_as_text(item) for item in value]
    if isinstance(value, dict):
        return {key: _as_text(item) for key, item in value.items()}
    return str(value).lower()
