# DFU's second stage, on a frozen host. Pass --init with the best.ckpt of ednet-nyu.
base: ednet-nyu
model: ednet-single+dfu3
freeze_trunk: true
