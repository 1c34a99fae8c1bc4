"""ROS 1 messages in a form that ROS 2 can read."""

import re
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from functools import lru_cache, partial
from typing import Any

from rosbags.interfaces import Nodetype
from rosbags.typesys import Stores, get_types_from_msg, get_typestore
from rosbags.typesys.store import Typestore

from pointsec_ros.clouds.messages import Wire, all_types

_HEADER = "std_msgs/msg/Header"
_SYNONYMS = {"byte": "int8", "char": "uint8"}
_RENAMED = {"tf/msg/tfMessage": "tf2_msgs/msg/TFMessage"}


@dataclass(frozen=True)
class Ros2Type:
    name: str
    definition: str
    hash: str
    to_cdr: Callable[[Wire], Wire]

    def convert(self, wire: Wire) -> Wire | None:
        """None for a message that does not fit its definition."""
        with suppress(Exception):  # the generated decoders raise whatever the damage causes
            return self.to_cdr(wire)
        return None


@lru_cache(maxsize=4096)
def ros2_type(kind: str, definition: str) -> Ros2Type | None:
    """None if the definition cannot be read.

    A type that ROS 2 has takes its layout there. If that has no place for some field, the type
    keeps its own layout under another name, `PACKAGE_ros1`, so that nothing misreads it.
    """
    with suppress(Exception):  # as does the parser
        known, own, name = all_types(), _typestore(kind, definition), _RENAMED.get(kind, kind)
        if name not in known.fielddefs:
            return _described(own, kind, partial(own.ros1_to_cdr, typename=kind))
        if _layout(own, kind) == _layout(known, name):
            return _described(known, name, partial(own.ros1_to_cdr, typename=kind))
        if set(_layout(own, kind)) <= set(_layout(known, name)):
            return _described(known, name, partial(_migrate, own, kind, name, {}))
        package, _, rest = kind.partition("/")
        renamed = re.sub(rf"\b{package}/(?!Header\b)", f"{package}_ros1/", definition)
        return ros2_type(f"{package}_ros1/{rest}", renamed)
    return None


def _typestore(kind: str, definition: str) -> Typestore:
    known, store = all_types(), get_typestore(Stores.EMPTY)
    shared = {key: value for key, value in known.fielddefs.items() if key.startswith("builtin_")}
    own = get_types_from_msg(definition, kind)
    store.register(shared | own | {_HEADER: known.fielddefs[_HEADER]})
    return store


def _described(store: Typestore, kind: str, to_cdr: Callable[[Wire], Wire]) -> Ros2Type:
    definition = store.generate_msgdef(kind, ros_version=2)[0]
    return Ros2Type(kind, definition, store.hash_rihs01(kind), to_cdr)


def _layout(store: Typestore, kind: str, prefix: str = "") -> list[tuple[str, Any]]:
    """Every field at any depth, in order, by its dotted name in lower case as ROS 2 spells it."""
    found: list[tuple[str, Any]] = []
    described: Any
    for name, described in store.fielddefs[kind][1]:
        path = f"{prefix}{name.lower()}"
        if described[0] in (Nodetype.ARRAY, Nodetype.SEQUENCE):
            found.append((f"{path}[]", described[1][1] if described[0] == Nodetype.ARRAY else None))
            described = described[1][0]
        if described[0] == Nodetype.NAME:
            found += _layout(store, described[1], f"{path}.")
        else:
            found.append((path, _SYNONYMS.get(described[1][0], described[1][0])))
    return found


def _migrate(own: Typestore, kind: str, name: str, cache: dict[str, object], wire: Wire) -> Wire:
    from rosbags.convert.converter import migrate_bytes

    cdr = own.ros1_to_cdr(wire, kind)
    return migrate_bytes(own, all_types(), kind, name, cache, cdr, src_is2=True, dst_is2=True)
