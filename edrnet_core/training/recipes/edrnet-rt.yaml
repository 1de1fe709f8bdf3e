# The shipped model: edrnet train edrnet-rt -o runs/edrnet-rt
model: edrnet-rt
licence: Apache-2.0
seed: 0

views: 3000
view_height: 256
view_width: 384
crop_height: 160
crop_width: 224

steps: 10000
batch_size: 8
learning_rate: 0.005
weight_decay: 0.02
rmse_weight: 0.8
confidence_weight: 0.1
