"""Subscriptions that follow their publishers' type and QoS."""

from __future__ import annotations

from collections.abc import Callable

from rclpy.node import Node
from rclpy.qos import DurabilityPolicy, QoSProfile, ReliabilityPolicy
from rclpy.subscription import Subscription

from edrnet_core.sensors.messages import Message
from edrnet_ros.common import message_class

QUEUE_DEPTH = 5


class MatchedSubscription:
    """Subscribes to the first of `topics` that has a publisher of one of `kinds`.

    It is reliable wherever the publishers are, since best effort loses most large messages, and best
    effort otherwise, since a reliable subscriber would then get nothing.
    """

    def __init__(
        self,
        node: Node,
        topics: list[str],
        kinds: list[str],
        callback: Callable[[Message], None],
        latched: bool = False,
    ) -> None:
        """With `latched`, it also fetches a message that was published once, before it subscribed."""
        self.topic, self.kinds = topics[0], kinds
        self.has_publisher = False
        self._node, self._topics, self._callback, self._latched = node, topics, callback, latched
        self._subscription: Subscription | None = None
        self._offer: tuple[object, ...] = ()

    def refresh(self) -> None:
        for topic in self._topics:
            publishers = [
                each for each in self._node.get_publishers_info_by_topic(topic) if each.topic_type in self.kinds
            ]
            self.has_publisher = bool(publishers)
            if publishers:
                offered = [each.qos_profile for each in publishers]
                reliable = all(qos.reliability == ReliabilityPolicy.RELIABLE for qos in offered)
                durable = self._latched and all(qos.durability == DurabilityPolicy.TRANSIENT_LOCAL for qos in offered)
                self._subscribe(topic, min(each.topic_type for each in publishers), reliable, durable)
                return

    def _subscribe(self, topic: str, kind: str, reliable: bool, durable: bool) -> None:
        if (topic, kind, reliable, durable) == self._offer:
            return
        if self._subscription:
            self._node.destroy_subscription(self._subscription)
        qos = QoSProfile(
            depth=QUEUE_DEPTH,
            reliability=ReliabilityPolicy.RELIABLE if reliable else ReliabilityPolicy.BEST_EFFORT,
            durability=DurabilityPolicy.TRANSIENT_LOCAL if durable else DurabilityPolicy.VOLATILE,
        )
        self._subscription = self._node.create_subscription(message_class(kind), topic, self._callback, qos)
        self.topic, self._offer = topic, (topic, kind, reliable, durable)
        self._node.get_logger().info(f"Listening to {topic} ({kind}, {'reliable' if reliable else 'best effort'}).")
