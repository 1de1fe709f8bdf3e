"""Caching, verifying and falling back, against the fakes in fake_gpu/. No GPU runs here."""

import gc
import sys

import numpy as np
import pytest
from support import ROOT, require

require("onnx")

from edrnet_core import Completer
from edrnet_core.runtime import hardware
from edrnet_core.runtime.backend import BackendError
from edrnet_core.runtime.model_file import ModelFile
from edrnet_core.runtime.probes import probe_frame
from edrnet_core.runtime.tensorrt import backend, cache, library
from edrnet_core.runtime.tensorrt.engine import Engine

FRAME = probe_frame(64, 96)


def forget_libraries():
    for name in [name for name in sys.modules if name.partition(".")[0] in ("cuda", "tensorrt")]:
        del sys.modules[name]
    library.tensorrt.cache_clear()
    library.logger.cache_clear()


@pytest.fixture(autouse=True)
def builds(monkeypatch, tmp_path):
    """Installs the fakes; yields the precision of each build that is started."""
    monkeypatch.syspath_prepend(ROOT / "test/fake_gpu")
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path))
    monkeypatch.setattr(hardware, "has_gpu", lambda: True)
    monkeypatch.setattr(hardware, "torch_sees_gpu", lambda: False)
    started, build = [], backend.build_in_subprocess
    monkeypatch.setattr(backend, "build_in_subprocess", lambda *job: (started.append(job[2]), build(*job)))
    forget_libraries()
    yield started
    forget_libraries()


def run(name="auto"):
    completer = Completer(backend=name)
    return completer.complete(*FRAME).depth, completer.backend


def test_an_engine_is_built_once_and_again_when_damaged_or_stale(edrnet, builds, reference, tmp_path, monkeypatch):
    assert "96×64 is ready" in edrnet("engine", "--size", "96x64")
    depth, description = run()
    assert description == "tensorrt 10.3.0 on Fake (sm_87), FP16, CUDA graph"
    assert np.allclose(depth, reference.complete(*FRAME).depth, rtol=0.06)
    assert len(builds) == 1

    (engine,) = (tmp_path / "edrnet/engines").iterdir()
    for damage in (
        lambda: engine.write_bytes(engine.read_bytes()[:-9]),
        lambda: cache.store(engine, b"whole, but this TensorRT refuses it"),
        lambda: monkeypatch.setenv("FAKE_GPU", "other-gpu"),
    ):
        damage()
        builds.clear()
        assert np.array_equal(run()[0], depth)
        assert builds == ["fp16"]

    gc.collect()
    assert not library.cudart().pinned
    assert not library.cudart().device


def test_a_wrong_fp16_engine_gives_way_to_fp32(builds, reference, monkeypatch, caplog):
    monkeypatch.setenv("FAKE_GPU", "nan-fp16 no-capture")
    depth, description = run("tensorrt")
    assert description.endswith("FP32")
    assert np.allclose(depth, reference.complete(*FRAME).depth)
    assert "differs from the FP32 reference" in caplog.text
    run("tensorrt")
    assert builds == ["fp16", "fp32"]


def test_one_engine_serves_every_row_range_of_an_image(builds, reference):
    on_tensorrt, (rgb, sparse) = Completer(backend="tensorrt", precision="fp32"), probe_frame(200, 96)
    on_tensorrt.warm_up(200, 96)
    for rows in (np.s_[:], np.s_[110:], np.s_[:130], np.s_[100:112], np.s_[:]):
        some = np.zeros_like(sparse)
        some[rows] = sparse[rows]
        actual, expected = (each.complete(rgb, some) for each in (on_tensorrt, reference))
        assert np.abs(actual.depth / expected.depth - 1)[expected.valid].mean() < 0.005
    assert builds == ["fp32"]


def test_cameras_of_two_sizes_keep_their_engines(builds, monkeypatch):
    on_tensorrt, frames = Completer(backend="tensorrt"), [FRAME, probe_frame(96, 64)]
    first = [on_tensorrt.complete(*frame).depth for frame in frames]
    monkeypatch.setattr(cache, "load", lambda path: pytest.fail("an engine was loaded again"))
    assert all(
        np.array_equal(on_tensorrt.complete(*frame).depth, depth) for frame, depth in zip(frames, first, strict=True)
    )
    assert builds == ["fp16", "fp16"]


def test_a_shape_that_the_engine_refuses_is_an_error(monkeypatch):
    monkeypatch.setenv("FAKE_GPU", "wrong-shape")
    model = ModelFile.load("edrnet-rt")
    with pytest.raises(BackendError, match="refuses the shape"):
        Engine(b"plan" + model.graph, model.manifest, (64, 96))


@pytest.mark.parametrize(("behaviour", "cause"), [("old", "8.6.2 is too old"), ("crash", "died with signal 9")])
def test_auto_says_why_the_gpu_is_unused_and_a_named_back_end_fails(monkeypatch, tmp_path, behaviour, cause):
    monkeypatch.setenv("FAKE_GPU", behaviour)
    description = run("auto")[1]
    assert description.startswith("openvino")
    assert cause in description
    with pytest.raises(BackendError, match=cause):
        run("tensorrt")
    assert not list(tmp_path.rglob("*.engine"))
