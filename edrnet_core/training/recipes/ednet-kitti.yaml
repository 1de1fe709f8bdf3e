# DFU's first stage (section 4.1): the host alone. For the other host, --set model=ednet-dual.
model: ednet-single
crop: [256, 1216]
crop_at_bottom: true
rotation: 5
jitter: 0.4

loss: l1_l2
epochs: 35
halve_at: [5, 10, 15, 20, 25, 30]
batch_size: 8
weight_decay: 1.0e-6
device_batch_size: 4
