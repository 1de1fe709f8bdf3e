"""What this machine has, found without importing any runtime."""

from __future__ import annotations

import ctypes
import importlib.util
import os
import subprocess
import sys


def cpu_count() -> int:
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


def has_gpu() -> bool:
    try:
        driver = ctypes.CDLL("libcuda.so.1")
    except OSError:
        return False
    count = ctypes.c_int()
    return driver.cuInit(0) == 0 and driver.cuDeviceGetCount(ctypes.byref(count)) == 0 and count.value > 0


def torch_sees_gpu() -> bool:
    """Asked in another process, so that this one does not pay for importing a PyTorch it will not use."""
    if importlib.util.find_spec("torch") is None:
        return False
    question = "import sys, torch; sys.exit(not torch.cuda.is_available())"
    return subprocess.run([sys.executable, "-c", question], capture_output=True, check=False).returncode == 0
