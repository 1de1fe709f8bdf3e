import subprocess
import sys

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from support import ROOT, box_scene, rings

from edrnet_core import Completer
from edrnet_core.runtime.model_file import SHIPPED
from edrnet_core.runtime.neighbours import Neighbours, _above_and_below
from edrnet_core.runtime.preprocess import padded_size
from edrnet_core.runtime.probes import probe_frame
from edrnet_core.runtime.row_range import MARGIN, MAX_HEIGHTS, RowRange


@pytest.fixture(scope="module", params=["edrnet-rt", "classical"])
def any_model(request):
    return Completer(request.param)


@pytest.fixture(scope="module", params=[*SHIPPED, "classical"])
def every_model(request):
    return Completer(request.param)


@pytest.mark.parametrize("shape", [(1, 1), (3, 200), (97, 5), (65, 129)])
@pytest.mark.parametrize("metres", [0.05, 7, 400])
def test_one_point_in_any_size_gives_finite_depth(any_model, shape, metres):
    sparse = np.full(shape, np.nan, np.float32)
    sparse[-1, -1] = metres
    result = any_model.complete(np.zeros((*shape, 3), np.uint8), sparse)
    assert (result.depth.dtype, result.confidence.dtype, result.valid.dtype) == (np.float32, np.float32, bool)
    assert result.depth.shape == result.confidence.shape == result.valid.shape == shape
    assert np.allclose(result.depth, metres, rtol=0.26)
    assert 0 <= result.confidence.min() <= result.confidence.max() <= 1
    assert result.valid.sum() <= 36


def test_the_caller_owns_every_array(any_model):
    rgb, depth = box_scene()
    sparse = np.where(rings(depth) > 0, depth, np.nan)
    rgb.flags.writeable = sparse.flags.writeable = False
    first = any_model.complete(rgb, sparse)
    kept = first.depth.copy()
    any_model.complete(rgb[:, ::-1], 2 * sparse[:, ::-1].astype(np.float64))
    assert np.array_equal(first.depth, kept)
    assert all(array.flags.writeable for array in vars(first).values())


@pytest.mark.parametrize(
    ("rgb", "sparse", "cause"),
    [
        (np.zeros((4, 4, 3), np.uint8), np.zeros((4, 4), np.float32), "no point at all"),
        (np.zeros((4, 4, 3), np.uint8), np.full((4, 4), np.nan), "no point at all"),
        (np.zeros((4, 4, 3)), np.ones((4, 4)), "Pass uint8"),
        (np.zeros((4, 4, 3), np.uint8), np.ones((4, 5)), r"Pass float32 \(4, 4\)"),
        (np.zeros((4, 4, 3), np.uint8), np.ones((4, 4), np.uint16), "in metres"),
    ],
)
def test_bad_arrays_raise_a_value_error(any_model, rgb, sparse, cause):
    with pytest.raises(ValueError, match=cause):
        any_model.complete(rgb, sparse)


@pytest.mark.parametrize("spacing", [3, 8, 20])
def test_only_pixels_among_the_returns_are_valid(completer, spacing):
    depth = np.full((400, 480), 8, np.float32)
    sparse = rings(depth, spacing, rows=slice(80, 321))
    sparse[120:280, 160:320] = 0
    valid = completer.complete(np.full((400, 480, 3), 120, np.uint8), sparse).valid
    assert not valid[:74].any(), "the sky"
    assert not valid[326:].any(), "under the lowest beam"
    assert not valid[130:270, 170:310].any(), "a large dropout"
    assert valid[82:318, :150].mean() > 0.99


@pytest.mark.parametrize("spacing", [4, 10, 20])
@pytest.mark.parametrize(("near", "far"), [(2, 10), (4, 5), (20, 60)])
@pytest.mark.parametrize("blind", [False, True])
def test_no_veil_hangs_between_an_object_and_its_background(every_model, spacing, near, far, blind):
    rgb, depth = box_scene(near, far)
    result = every_model.complete(rgb * (not blind), rings(depth, spacing))
    published = result.depth[result.valid]
    assert result.valid.mean() > 0.75
    assert np.count_nonzero((published > 1.06 * near) & (published < far / 1.06)) == 0


@pytest.mark.parametrize("model", ["edrnet-rt", "classical"])
def test_a_min_confidence_of_zero_gives_every_pixel_a_depth(model):
    rgb, depth = box_scene()
    result = Completer(model, min_confidence=0.0).complete(rgb, rings(depth, rows=np.s_[70:170]))
    assert result.valid.all()
    assert np.median(np.abs(result.depth / depth - 1)) < 0.05


def test_returns_on_a_thin_pole_survive(any_model):
    rgb, depth = box_scene(10, 10)
    depth[:, 100] = 4
    result = any_model.complete(rgb, rings(depth))
    assert np.allclose(result.depth[::6, 100], 4, rtol=0.05)
    assert result.valid[::6, 100].all()


@given(st.integers(2, 40), st.integers(0, 7))
def test_interpolation_between_rings_is_exact_on_a_floor(spacing, first):
    inverse = lambda row: 0.02 + 0.001 * row  # noqa: E731
    sparse = rings(
        np.repeat(1 / inverse(np.arange(128, dtype=np.float32))[:, None], 32, 1), spacing, slice(first, None)
    )
    rows = np.arange(64) * 2 + 0.5
    between = (rows > first) & (rows < np.flatnonzero(sparse[:, 0])[-1])
    assert np.allclose(
        Neighbours(sparse, 64, 16).inverse_depths()[0][between], inverse(rows[between])[:, None], rtol=1e-4
    )


@given(st.lists(st.integers(0, 400), min_size=3, max_size=3).map(sorted))
def test_a_row_range_holds_every_return_and_keeps_to_its_grid(rows):
    first, last, height = rows[0], rows[1], rows[2] + 1
    row_range = RowRange.around(first, last, height)
    assert 0 <= row_range.top <= max(first - MARGIN, 0)
    assert min(last + MARGIN + 1, height) <= row_range.bottom <= height
    assert (height - row_range.bottom) % 32 == 0
    assert row_range.top == 0 or (height - row_range.top) % 32 == 0
    assert row_range.bottom - row_range.top < last - first + 2 * (MARGIN + 32) + height / MAX_HEIGHTS
    numbers = 1 + np.arange(height, dtype=np.float32)[:, None]
    inside = (numbers > row_range.top) & (numbers <= row_range.bottom)
    assert np.array_equal(row_range.extend(numbers[row_range.rows]), numbers * inside)


def test_below_a_row_range_the_floor_goes_on():
    floor, row_range = np.tile(100 / np.arange(10, 210, dtype=np.float32)[:, None], 8), RowRange(40, 136, 200)
    depth = row_range.extend_depth(floor[row_range.rows])
    assert np.allclose(depth[40:], floor[40:], rtol=1e-4)
    assert (depth[:40] == floor[40]).all()


@pytest.mark.parametrize("height", [375, 612, 1080])
def test_an_image_has_few_heights_of_row_range(height):
    row_ranges = [RowRange.around(first, last, height) for last in range(0, height, 9) for first in range(0, last, 9)]
    assert len({padded_size(row_range.bottom - row_range.top, 1) for row_range in row_ranges}) <= MAX_HEIGHTS


def test_a_return_at_the_images_top_leaves_the_rest_as_it_was(completer):
    rgb, sparse = probe_frame(375, 320)
    before = completer.complete(rgb, sparse)
    sparse[1, 5] = 50
    assert np.mean(np.abs(completer.complete(rgb, sparse).depth / before.depth - 1)[200:] > 0.01) < 0.002


def test_below_the_row_range_a_floor_goes_on_but_is_not_valid(completer):
    depth = np.tile(1 / np.linspace(0.1, 0.6, 256, dtype=np.float32)[:, None], 160)
    result = completer.complete(np.full((256, 160, 3), 120, np.uint8), rings(depth, rows=np.s_[:188]))
    assert np.allclose(result.depth[192:], depth[192:], rtol=0.1)
    assert not result.valid[192:].any()


def test_a_result_does_not_depend_on_the_row_ranges_before_it(any_model):
    rgb, depth = box_scene()
    first, _, again = (any_model.complete(rgb, rings(depth, rows=np.s_[top:170])) for top in (100, 10, 100))
    assert all(np.array_equal(*pair) for pair in zip(vars(first).values(), vars(again).values(), strict=True))
    assert np.allclose(first.depth[:40, :50], 10, rtol=0.05)
    assert not first.confidence[:40].any()
    assert first.valid[100:166, :50].all()


def test_completing_imports_neither_torch_nor_numba():
    script = """
import sys, edrnet_core.cli.complete, edrnet_core.cli.bench
edrnet_core.Completer(backend="openvino").warm_up(64, 64)
print([name for name in ("torch", "numba", "onnx", "rclpy") if name in sys.modules])
"""
    assert subprocess.check_output([sys.executable, "-c", script], text=True, cwd=ROOT).strip() == "[]"


@given(st.integers(0, 1000))
def test_the_fast_column_search_equals_the_plain_one(seed):
    rng = np.random.default_rng(seed)
    label = np.arange(1, 61, dtype=np.int32).reshape(12, 5)
    offset = rng.choice(np.float32([-3, -2, -1, -0.25, 0, 0.25, 1, 2, 3]), label.shape)
    above, below = _above_and_below(label, offset)
    for y, x in np.ndindex(label.shape):
        on_ring = [(row + offset[row, x], label[row, x]) for row in range(12) if abs(offset[row, x]) < 0.5]
        assert above[y, x] == max((each for row, each in on_ring if row < y), default=label[y, x])
        assert below[y, x] == min((each for row, each in on_ring if row > y), default=label[y, x])


def test_edrnet_small_completes_a_single_point_that_its_shifted_views_lose():
    sparse = np.zeros((64, 96), np.float32)
    sparse[0, -1] = 5
    result = Completer("edrnet-small", "openvino").complete(np.zeros((64, 96, 3), np.uint8), sparse)
    assert np.allclose(result.depth, 5, rtol=0.5)
    assert result.valid.mean() < 0.05
