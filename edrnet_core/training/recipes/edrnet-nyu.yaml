# EDRNet, sections 3.3 and A.4.
base: edrnet-kitti
model_config: {dropout: 0.1, weight_norm: true}
crop: [228, 304]
points: 500
rotation: 15
scale: [0.8, 1.2]
jitter: 0.2

halve_at: [40, 60, 80]
device_batch_size: 8
