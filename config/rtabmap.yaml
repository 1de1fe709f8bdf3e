# Parameters for rtabmap_slam's rtabmap node. See docs/rtabmap.md for the remappings.
/**:
  ros__parameters:
    frame_id: base_link
    odom_frame_id: odom  # odometry from TF, so that only the three camera topics are synchronised
    subscribe_rgb: true
    subscribe_depth: true
    approx_sync: false  # colour, depth and camera_info share one stamp
    qos_image: 1  # reliable
    qos_camera_info: 1

    # RTAB-Map's own parameters must be strings.
    Vis/MaxDepth: "20.0"
    Grid/Sensor: "1"  # from the depth image
    Grid/RangeMax: "8.0"
    Grid/MaxGroundHeight: "0.15"
    Grid/MaxObstacleHeight: "2.0"
