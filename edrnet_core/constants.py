"""Units, and the largest inputs that are accepted."""

SECOND = 1_000_000_000  # stamps are whole nanoseconds

MAX_PIXELS = 50_000_000  # in an image
MAX_POINTS = 8_000_000  # in a cloud or a depth image
DEFAULT_NAMESPACE = "/edrnet"  # of the node and its outputs
