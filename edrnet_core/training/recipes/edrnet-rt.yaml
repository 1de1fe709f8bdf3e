# The shipped model: edrnet train edrnet-rt -o runs/edrnet-rt
model: edrnet-rt
licence: Apache-2.0

data: simulator
views: 3000
view_size: [256, 384]
crop: [160, 224]
validation_frames: 100
validate_every: 10000  # only at the end: the schedule is made for its last step

loss: relative_roots
steps: 10000
batch_size: 8
learning_rate: 0.005
beta2: 0.98
weight_decay: 0.02
schedule: linear
clip_norm: 0.5
