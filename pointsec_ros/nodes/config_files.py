"""ROS passes over a section with a misspelt name or another namespace, and says nothing."""

import re
from collections.abc import Iterator, Set
from difflib import get_close_matches
from pathlib import Path

from ruamel.yaml import YAML

from pointsec_ros.errors import PointSecError, naming_damage

SECRECY = ("disclose", "objects_only")  # the defaults of these make more public than was asked
_PARAMETERS = "ros__parameters"


def check_config(path: Path, node: str, known: Set[str]) -> None:
    """Raises if the file seems meant for the `node`, by its full name, and does not reach it."""
    with naming_damage(str(path)):
        sections = dict(_sections(YAML(typ="base").load(path), ""))
    if not any(sections.values()):
        raise PointSecError(f"{path} sets no parameter: fill it in, or leave it out")
    own = node.rpartition("/")[2]
    applied = {key for name, keys in sections.items() if _reaches(name, node) for key in keys}
    by_name = any(_reaches(name, node) and name.endswith(f"/{own}") for name in sections)
    for name, keys in sections.items():
        if _reaches(name, node):
            continue
        leaf = name.rpartition("/")[2]
        secrecy = {meant for key in keys for meant in similar(key, known & set(SECRECY))}
        if leaf == own:  # it may be another LiDAR's, if this one has a section too
            is_astray = not by_name and not (keys and keys <= applied)
        else:
            is_alike = get_close_matches(leaf, [own], 1, 0.85) or own.startswith(leaf)
            is_astray = bool(secrecy - applied or (is_alike and (secrecy or not by_name)))
        if is_astray:
            raise PointSecError(
                f"the section '{name}' of {path} does not reach {node}: call it '/**/{own}'"
            )


def similar(name: str, known: Set[str]) -> list[str]:
    """The parameter that the name may have meant, even if it was indented under another."""
    return get_close_matches(name.rpartition(".")[2].lower(), known, 1, 0.75)


def _sections(tree: object, name: str) -> Iterator[tuple[str, set[str]]]:
    """Namespaces may nest."""
    for key, inner in tree.items() if isinstance(tree, dict) else ():
        if key == _PARAMETERS:
            yield name, set(map(str, inner)) if isinstance(inner, dict) else set()
        else:
            yield from _sections(inner, f"{name}/{str(key).strip('/')}")


def _reaches(section: str, node: str) -> bool:
    pattern = re.escape(section).replace(r"/\*\*", r"(/\w+)*").replace(r"/\*", r"/\w+")
    return bool(re.fullmatch(pattern, node))
