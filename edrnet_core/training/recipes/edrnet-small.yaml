# EDRNet with DFU at a reduced width, for any rig: edrnet train edrnet-small -o runs/edrnet-small
base: edrnet-rt
model: edrnet-small
init: edrnet-rt  # its frozen first stage

crop: [224, 256]
loss_config.rmse_weight: 0.7
loss_config.near_weight: 0.4
steps: 19500
validate_every: 19500
learning_rate: 0.002
