"""The ROS 2 side of EDRNet: the node, and a player for recordings."""
