"""From a settings class to typed, described, read-only ROS parameters."""

import sys
from collections.abc import Set
from difflib import get_close_matches
from itertools import pairwise
from pathlib import Path
from typing import TypeVar

from pydantic import ValidationError
from rcl_interfaces.msg import ParameterDescriptor
from rclpy.node import Node
from ruamel.yaml import YAML

from pointsec_ros.errors import PointSecError, first_fault, naming_damage
from pointsec_ros.nodes.descriptions import DESCRIPTIONS
from pointsec_ros.nodes.settings import Settings

Kind = TypeVar("Kind", bound=Settings)


def declare(node: Node, kind: type[Kind]) -> Kind:
    """The node must have declared its overrides automatically, which shows what the user gave."""
    given = {name: parameter.value for name, parameter in node.get_parameters_by_prefix("").items()}
    for flag, path in pairwise(sys.argv):
        if flag == "--params-file":
            _check_sections(node, Path(path), given.keys())
    for name in given.keys() - {
        *kind.model_fields,
        "use_sim_time",
        "start_type_description_service",
    }:
        # A shared YAML may hold other nodes' parameters, but a typo could widen what is public.
        if meant := get_close_matches(name.lower(), kind.model_fields, 1, 0.75):
            raise PointSecError(f"no parameter '{name}': did you mean '{meant[0]}'?")
        node.get_logger().warning(f"ignoring the unknown parameter '{name}'")
    try:
        settings = kind.model_validate(given)
    except ValidationError as error:
        name, fault = first_fault(error)
        raise PointSecError(f"parameter {name}:={given[name]}: {fault}") from None
    for name in kind.model_fields:
        if name in given:
            node.undeclare_parameter(name)
        descriptor = ParameterDescriptor(description=DESCRIPTIONS[name], read_only=True)
        node.declare_parameter(name, getattr(settings, name), descriptor, ignore_override=True)
    return settings


def _check_sections(node: Node, path: Path, given: Set[str]) -> None:
    """ROS passes over a section with a misspelt name or another namespace, and says nothing."""
    own = node.get_name()
    with naming_damage(str(path)):
        sections = YAML(typ="base").load(path) or {}
    alike = {
        name: section["ros__parameters"].keys()
        for name, section in sections.items()
        if get_close_matches(name.rpartition("/")[2], [own], 1, 0.85)
        and "ros__parameters" in section
    }
    if alike and not any(names <= given for names in alike.values()):
        raise PointSecError(
            f"the section '{next(iter(alike))}' of {path} does not reach "
            f"{node.get_fully_qualified_name()}: call it '/**/{own}'"
        )
