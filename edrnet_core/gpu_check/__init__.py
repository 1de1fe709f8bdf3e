"""Every back end that this machine has, compared with the FP32 reference and timed against the GPU targets."""
