"""From a settings class to typed, described, read-only ROS parameters."""

import sys
from itertools import pairwise
from pathlib import Path
from typing import TypeVar

from pydantic import ValidationError
from rcl_interfaces.msg import ParameterDescriptor, SetParametersResult
from rclpy.node import Node

from pointsec_ros.errors import PointSecError, first_fault
from pointsec_ros.nodes.config_files import check_config, similar
from pointsec_ros.nodes.descriptions import DESCRIPTIONS
from pointsec_ros.nodes.settings import Settings

Kind = TypeVar("Kind", bound=Settings)


def declare(node: Node, kind: type[Kind]) -> Kind:
    """The node must have declared its overrides automatically, which shows what the user gave."""
    given = {name: parameter.value for name, parameter in node.get_parameters_by_prefix("").items()}
    for flag, path in pairwise(sys.argv):
        if flag == "--params-file":
            check_config(Path(path), node.get_fully_qualified_name(), kind.model_fields.keys())
    for name in given.keys() - {
        *kind.model_fields,
        "use_sim_time",
        "start_type_description_service",
    }:
        # A shared YAML may hold other nodes' parameters, but a typo could widen what is public.
        if meant := similar(name, kind.model_fields.keys()):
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
    # Or any host could turn use_sim_time on, and choose the times that the vehicle signs.
    refusal = SetParametersResult(successful=False, reason="parameters are read once, at the start")
    node.add_on_set_parameters_callback(lambda _: refusal)
    return settings
