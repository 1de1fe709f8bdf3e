# DFU's second stage, on a frozen host. Pass --init with the best.ckpt of ednet-kitti.
base: ednet-kitti
model: ednet-single+dfu3
freeze_trunk: true
