"""Training data, losses, the trainer and export. Needs PyTorch."""
