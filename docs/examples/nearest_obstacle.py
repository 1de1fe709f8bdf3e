"""Reads EDRNet's topics the way any ROS node would: with cv_bridge and sensor_msgs_py."""

import contextlib
import math

import rclpy
from cv_bridge import CvBridge
from rclpy.executors import ExternalShutdownException
from rclpy.node import Node
from sensor_msgs.msg import Image, PointCloud2
from sensor_msgs_py import point_cloud2


class NearestObstacle(Node):
    def __init__(self) -> None:
        super().__init__("nearest_obstacle")
        self.bridge = CvBridge()
        self.create_subscription(Image, "/edrnet/depth/image", self.on_depth, 1)
        self.create_subscription(PointCloud2, "/edrnet/obstacles", self.on_obstacles, 1)

    def on_depth(self, message: Image) -> None:
        depth = self.bridge.imgmsg_to_cv2(message)  # float32 metres, NaN where unknown
        self.get_logger().info(f"Depth at the image's centre: {depth[message.height // 2, message.width // 2]:.2f} m")

    def on_obstacles(self, message: PointCloud2) -> None:
        points = point_cloud2.read_points(message, field_names=["x", "y", "z"])
        nearest = min((math.hypot(*point) for point in points), default=math.inf)
        self.get_logger().info(f"Nearest point: {nearest:.2f} m")


if __name__ == "__main__":
    rclpy.init()
    with contextlib.suppress(KeyboardInterrupt, ExternalShutdownException):
        rclpy.spin(NearestObstacle())
