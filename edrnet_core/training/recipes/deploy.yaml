# For a robot rather than a benchmark: both papers in one network, trained on every line count.
base: edrnet-kitti
model: edrnet+dfu3
lines: [64, 32, 16, 8, 4]
rotation: 5
clip_norm: 1.0
device_batch_size: 1
