"""The CPU back end."""

import os

os.environ["OPENVINO_TELEMETRY_OPTOUT"] = "1"  # before any module here imports OpenVINO
