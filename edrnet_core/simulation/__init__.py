"""Procedural scenes, seen by a camera and a LiDAR. Needs Numba."""
