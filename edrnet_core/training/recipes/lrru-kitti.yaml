# LRRU's schedule. For another size, --set model=lrru-mini.
base: ednet-kitti
model: lrru-base
epochs: 45
halve_at: [15, 20, 25, 30, 35, 40]
batch_size: 16
weight_decay: 0.05
device_batch_size: 2
