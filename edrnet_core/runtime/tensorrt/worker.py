"""Builds an engine, checks it and caches it, in a process of its own.

A build takes minutes and much memory, and can crash; the node must go on reporting meanwhile.
"""

import os
import subprocess
import sys
import tempfile
import threading
from pathlib import Path

import numpy as np

from edrnet_core.runtime.backend import BackendError
from edrnet_core.runtime.model_file import ModelFile
from edrnet_core.runtime.preprocess import Tensors, dtype_of, input_shapes, padded_size_of
from edrnet_core.runtime.probes import TOLERANCES, disagreement
from edrnet_core.runtime.tensorrt import cache
from edrnet_core.runtime.tensorrt.builder import build_engine
from edrnet_core.runtime.tensorrt.engine import Engine, copy_to_bottom


def build_in_subprocess(model: ModelFile, size: tuple[int, int], precision: str) -> None:
    """Returns once a verified engine is in the cache."""
    environment = os.environ | {"PYTHONPATH": os.pathsep.join(filter(None, sys.path))}
    with tempfile.TemporaryDirectory() as folder, tempfile.TemporaryFile("w+", errors="replace") as log:
        model.save(Path(folder, "model.edrnet"))
        command = [sys.executable, "-m", __name__, f"{folder}/model.edrnet", *map(str, size), precision]
        with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=log, stderr=log, env=environment) as child:
            status = child.wait()
        log.seek(0)
        last_lines = " ".join(log.read().splitlines()[-3:])
    if status < 0:
        raise BackendError(f"The engine build died with signal {-status}. Free some memory, or use another back end.")
    if status:
        raise BackendError(last_lines)


def build_and_verify(model: ModelFile, size: tuple[int, int], precision: str) -> None:
    from edrnet_core.runtime.openvino.backend import OpenVinoBackend

    serialised = build_engine(model, size, precision)
    reference = OpenVinoBackend(model.graph, threads=0)
    engine = Engine(serialised, model.manifest, size)
    names, (height, width) = model.manifest.inputs, size

    def padded_reference(inputs: Tensors) -> Tensors:
        padded = {name: np.empty(shape, dtype_of(name)) for name, shape in input_shapes(names, *size).items()}
        for name, tensor in inputs.items():
            copy_to_bottom(name, tensor, padded[name])
        rows, _ = padded_size_of(inputs)
        return {name: output[:, :, -rows:] for name, output in reference.infer(padded).items()}

    heights = (height, height // 3) if model.manifest.scale_free else (height,)  # the whole image, and a row range
    difference = max(disagreement(engine.infer, padded_reference, names, (rows, width)) for rows in heights)
    if difference > TOLERANCES[precision.upper()]:
        raise BackendError(
            f"The {precision} engine differs from the FP32 reference by {difference:.1%}, so it is not trusted. "
            "Use another back end or TensorRT version."
        )
    cache.store(cache.engine_path(model, size, precision), serialised)


def _exit_with_parent() -> None:
    os.read(0, 1)  # returns when the parent's end of the pipe closes
    os._exit(1)


if __name__ == "__main__":
    threading.Thread(target=_exit_with_parent, daemon=True).start()
    try:
        build_and_verify(ModelFile.load(sys.argv[1]), (int(sys.argv[2]), int(sys.argv[3])), sys.argv[4])
    except ImportError as error:
        sys.exit(f"Building an engine needs {error.name}. Install it as in docs/install.md.")
    except OSError as error:
        sys.exit(f"The engine cannot be stored ({error}). Set XDG_CACHE_HOME to a folder with room.")
    except BackendError as error:
        sys.exit(str(error))
