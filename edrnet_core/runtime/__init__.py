"""The model file, and one small interface over the inference back ends."""
