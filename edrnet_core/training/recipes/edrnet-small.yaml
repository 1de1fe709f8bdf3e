# EDRNet with DFU at a reduced width, for any rig: edrnet train edrnet-small -o runs/edrnet-small
base: edrnet-rt
model: edrnet-small
init: edrnet-rt  # its frozen first stage

crop: [224, 256]
steps: 9300
validate_every: 9300
learning_rate: 0.002
