# DFU's second stage on LRRU, with nothing frozen. Pass --init with the best.ckpt of lrru-kitti.
base: ednet-kitti
model: lrru-base+dfu3
device_batch_size: 2
