# The default model of release 0.1.0. It continues a run that began there.
model: edrnet-rt-v1
licence: Apache-2.0

data: simulator
views: 5000
view_size: [256, 384]
crop: [192, 192]
validation_frames: 100
validate_every: 28000  # only at the end: the schedule is made for its last step

loss: relative_roots
steps: 28000
batch_size: 6
optimizer: muon
learning_rate: 0.002
beta2: 0.99
weight_decay: 0.05
schedule: linear
clip_norm: 0.5
