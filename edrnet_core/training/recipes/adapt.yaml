# What `edrnet adapt` fine-tunes with. The model comes from --model, and the length from --minutes.
base: edrnet-rt
seed: 1  # simulated scenes that the shipped model has not seen
views: 1000  # at most; one for each second of the budget
samples_per_view: 0
view_size: [256, 384]
crop: [192, 192]
batch_size: 6
learning_rate: 0.0004
weight_decay: 0.0
