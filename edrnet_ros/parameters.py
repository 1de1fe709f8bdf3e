"""The settings as ROS parameters."""

from __future__ import annotations

from dataclasses import fields

from rcl_interfaces.msg import ParameterDescriptor
from rclpy.node import Node

from edrnet_core.settings import ROS_OWN_PARAMETERS, Settings
from edrnet_core.typed import from_mapping


def declare_settings(node: Node) -> Settings:
    """Declare every setting, read-only. Types are dynamic because a double parameter would refuse `2`."""
    values = {}
    for setting in fields(Settings):
        descriptor = ParameterDescriptor(
            description=setting.metadata["description"],
            additional_constraints=Settings.constraint(setting.name),
            read_only=True,
            dynamic_typing=True,
        )
        values[setting.name] = node.declare_parameter(setting.name, setting.default, descriptor).value

    # rclpy ignores parameters that are not declared, and offers no public way to see a misspelt one.
    for name in node._parameter_overrides.keys() - {*values, *ROS_OWN_PARAMETERS}:
        node.get_logger().warning(f"There is no parameter {name!r}, so it is ignored. See docs/parameters.md.")
    return from_mapping(Settings, values)
