"""From a settings class to typed, described, read-only ROS parameters."""

from difflib import get_close_matches
from typing import TypeVar

from pydantic import ValidationError
from rcl_interfaces.msg import ParameterDescriptor
from rclpy.node import Node

from pointsec_ros.errors import PointSecError
from pointsec_ros.nodes.settings import Settings

Kind = TypeVar("Kind", bound=Settings)


def declare(node: Node, kind: type[Kind]) -> Kind:
    """The node must have declared its overrides automatically, which shows what the user gave."""
    given = {name: parameter.value for name, parameter in node.get_parameters_by_prefix("").items()}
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
        first = error.errors()[0]
        name = str(first["loc"][0])
        raise PointSecError(f"parameter {name}:={given[name]}: {first['msg']}") from None
    for name, field in kind.model_fields.items():
        if name in given:
            node.undeclare_parameter(name)
        descriptor = ParameterDescriptor(description=field.description, read_only=True)
        node.declare_parameter(name, getattr(settings, name), descriptor, ignore_override=True)
    return settings
