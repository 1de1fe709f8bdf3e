# EDRNet, section 3.3.
model: edrnet
crop: [240, 1216]
crop_at_bottom: true
jitter: 0.4

loss: composite
epochs: 100
halve_at: [50, 60, 70, 80, 90]
batch_size: 32
weight_decay: 0.01
device_batch_size: 2
