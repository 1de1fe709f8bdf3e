"""Fine-tuning a model on a recording that has no ground truth."""
