"""The TensorRT back end: building, caching and running engines."""
