# DFU's second stage on LRRU, with nothing frozen. Pass --init with the best.ckpt of lrru-nyu.
base: ednet-nyu
model: lrru-base+dfu3
device_batch_size: 4
