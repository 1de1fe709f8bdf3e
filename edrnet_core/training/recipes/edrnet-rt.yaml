# The default model: edrnet train edrnet-rt -o runs/edrnet-rt
model: edrnet-rt
licence: Apache-2.0

data: simulator
view_size: [336, 432]
crop: [288, 256]
samples_per_view: 8
reuse: 4
pool: 3200
validation_frames: 100
validate_every: 51250  # only at the end: the schedule is made for its last step

loss: relative_roots
loss_config: {rmse_weight: 0.5, log_weight: 0.5, near_weight: 0.7, power: 0.3}
steps: 51250
batch_size: 4
optimizer: muon
learning_rate: 0.0016
beta2: 0.99
weight_decay: 0.05
schedule: linear
clip_norm: 0.5
