# Parameters for nvblox_ros's nvblox_node. See docs/nvblox.md for the remappings.
/**:
  ros__parameters:
    global_frame: odom
    map_clearing_frame_id: base_link
    use_tf_transforms: true
    num_cameras: 1
    use_depth: true
    use_color: true
    use_lidar: false  # the depth already holds the returns in the camera's view
    mapping_type: static_tsdf
    voxel_size: 0.1
    map_clearing_radius_m: 10.0
    esdf_mode: "2d"
    static_mapper:
      projective_integrator_max_integration_distance_m: 8.0
      esdf_slice_height: 0.2
      esdf_slice_min_height: 0.2
      esdf_slice_max_height: 2.0
