"""The PyTorch back end, for checkpoints and for GPUs without TensorRT. Imported only when it is used."""

import torch

from edrnet_core.models.weights import restore
from edrnet_core.runtime.model_file import ModelFile
from edrnet_core.runtime.preprocess import Tensors


class TorchBackend:
    precision = "FP32"

    def __init__(self, model: ModelFile, threads: int, device: str = "") -> None:
        self._device = device or ("cuda" if torch.cuda.is_available() else "cpu")
        self._network = restore(model).to(self._device)
        self._threads = threads
        place = torch.cuda.get_device_name() if self._device == "cuda" else "the CPU"
        self.description = f"torch {torch.__version__} on {place}, FP32"

    def infer(self, inputs: Tensors, image_height: int = 0) -> Tensors:
        previous = torch.get_num_threads()
        torch.set_num_threads(self._threads)
        try:
            with torch.inference_mode(), torch.backends.cudnn.flags(enabled=True, allow_tf32=False):
                tensors = {name: torch.from_numpy(tensor).to(self._device) for name, tensor in inputs.items()}
                return {name: output.cpu().numpy() for name, output in self._network(tensors).items()}
        finally:
            torch.set_num_threads(previous)
