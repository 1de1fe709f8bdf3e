"""From a camera image and a scan to dense depth and clouds."""
