from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

from edrnet_core import Completer
from edrnet_core.runtime import hardware, runner
from edrnet_core.runtime.backend import BackendError
from edrnet_core.runtime.openvino.backend import OpenVinoBackend
from edrnet_core.runtime.probes import probe_frame


def crash(*_):
    raise RuntimeError("out of memory")


@pytest.mark.parametrize(
    ("fault", "cause"),
    [(crash, "out of memory"), (lambda *_: {"depth": np.full((1, 1, 64, 64), np.nan)}, "not finite")],
)
def test_a_failing_back_end_gives_an_error_and_then_recovers(completer, monkeypatch, fault, cause):
    frame = probe_frame(64, 64)
    before = completer.complete(*frame).depth
    with monkeypatch.context() as patch:
        patch.setattr(OpenVinoBackend, "infer", fault)
        with pytest.raises(BackendError, match=cause):
            completer.complete(*frame)
    assert np.array_equal(completer.complete(*frame).depth, before)


def test_auto_passes_over_a_fake_gpu_that_cannot_start(monkeypatch):
    monkeypatch.setattr(hardware, "has_gpu", lambda: True)
    monkeypatch.setitem(runner.OPENERS, "tensorrt", crash)
    monkeypatch.setattr(hardware, "torch_sees_gpu", lambda: False)
    description = Completer().backend
    assert description.startswith("openvino")
    assert "out of memory" in description


class FakeGpu:
    """Gives 7 m everywhere, or whatever `depth` is set to."""

    description, depth = "fake GPU, FP16", 7.0

    def infer(self, inputs, image_height=0):
        return {"depth": np.full((1, 1, 64, 64), self.depth, np.float32)}


@pytest.fixture
def gpu(monkeypatch):
    fake = FakeGpu()
    monkeypatch.setattr(hardware, "has_gpu", lambda: True)
    monkeypatch.setattr(hardware, "torch_sees_gpu", lambda: False)
    monkeypatch.setitem(runner.OPENERS, "tensorrt", lambda *_: fake)
    return fake


FRAME = probe_frame(64, 64)


def runs_on_the_gpu(completer):
    return completer.complete(*FRAME).depth[0, 0] == 7 and completer.backend == FakeGpu.description


@pytest.mark.parametrize("bad", [np.nan, np.inf, 0])
def test_the_next_back_end_answers_a_bad_frame_and_the_first_is_kept(gpu, completer, bad):
    auto = Completer()
    for _ in range(2):
        gpu.depth = bad
        for _ in range(runner.MAX_BAD_FRAMES - 1):
            assert np.array_equal(auto.complete(*FRAME).depth, completer.complete(*FRAME).depth)
        gpu.depth = 7
        assert runs_on_the_gpu(auto)


def test_a_back_end_is_given_up_after_several_bad_frames_in_a_row(gpu, completer):
    auto, gpu.depth = Completer(), np.nan
    for _ in range(runner.MAX_BAD_FRAMES):
        auto.complete(*FRAME)
    gpu.depth = 7
    assert np.array_equal(auto.complete(*FRAME).depth, completer.complete(*FRAME).depth)
    assert auto.backend.startswith("openvino")
    assert f"not finite and positive in {runner.MAX_BAD_FRAMES} frames in a row" in auto.backend


@pytest.mark.parametrize("backend", ["tensorrt", "auto"])
def test_a_back_end_with_no_working_successor_raises_and_is_kept(gpu, monkeypatch, backend):
    monkeypatch.setitem(runner.OPENERS, "openvino", crash)
    only, gpu.depth = Completer(backend=backend), np.nan
    for _ in range(runner.MAX_BAD_FRAMES + 1):
        with pytest.raises(BackendError, match="tensorrt gave depth that is not finite"):
            only.complete(*FRAME)
    gpu.depth = 7
    assert runs_on_the_gpu(only)


def test_a_back_end_that_crashes_is_given_up_at_once(gpu):
    auto, gpu.infer = Completer(), crash
    auto.complete(*FRAME)
    assert auto.backend.startswith("openvino")
    assert "out of memory" in auto.backend


def test_after_warming_up_no_row_range_is_compiled_for(monkeypatch):
    import openvino

    completer, (rgb, sparse) = Completer(backend="openvino"), probe_frame(200, 96)
    completer.warm_up(200, 96)
    monkeypatch.setattr(openvino.Core, "compile_model", lambda *_: pytest.fail("a frame waited for compiling"))
    for top in range(0, 190, 20):
        sparse[:top] = 0
        assert completer.complete(rgb, sparse).valid.any()


def test_cameras_of_two_sizes_are_compiled_for_once_each(monkeypatch):
    import openvino

    completer, compiled, compile_model = Completer(backend="openvino"), [], openvino.Core.compile_model
    monkeypatch.setattr(openvino.Core, "compile_model", lambda *given: compiled.append(1) or compile_model(*given))
    depths = [completer.complete(*probe_frame(*size)).depth for size in [(64, 96), (96, 160)] * 2]
    assert len(compiled) == 2
    assert np.array_equal(depths[0], depths[2])


def test_frames_that_run_side_by_side_get_their_own_depth():
    completer, (rgb, sparse) = Completer(backend="openvino", threads=2, callers=2), probe_frame(96, 160)
    frames = [sparse * scale * (np.arange(96)[:, None] >= top) for scale in (1, 2, 3) for top in (0, 40, 70)]
    expected = [completer.complete(rgb, each).depth for each in frames]
    with ThreadPoolExecutor(4) as pool:
        results = pool.map(lambda each: completer.complete(rgb, each).depth, 5 * frames)
    assert all(np.array_equal(*pair) for pair in zip(results, 5 * expected, strict=True))


@pytest.mark.parametrize("callers", [0, 1.5, "2"])
def test_a_bad_number_of_callers_is_refused(callers):
    with pytest.raises(ValueError, match="callers is"):
        Completer("classical", callers=callers)
