# DFU's first stage on NYUv2.
base: ednet-kitti
crop: [228, 304]
points: 500
scale: [1.0, 1.5]
device_batch_size: 8
