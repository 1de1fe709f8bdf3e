"""Each block against its equations, worked out here in another way."""

import math
from itertools import product

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from support import require

torch = require("torch")

from torch import nn
from torch.nn import functional as F

from edrnet_core.models import dfu, garf, layers, lrru, propagation, sadrt
from edrnet_core.models.geodesic import geodesic_mean
from edrnet_core.models.prefill import CELL, guided_candidate, prefill
from edrnet_core.models.released import filters
from edrnet_core.models.views import four_views, from_four_views
from edrnet_core.runtime.preprocess import prepare


@pytest.fixture(autouse=True)
def seeded_and_without_gradients():
    torch.manual_seed(0)
    with torch.no_grad():
        yield


def test_sparse_activation_keeps_what_exceeds_the_threshold():
    activation = sadrt.AdaptiveSparseActivation(1)
    activation.alpha.fill_(0.5), activation.beta.fill_(1)
    values = torch.tensor([[[[-2.0, 2, 6, 10]]]])  # mean 4, deviation √20, so the threshold is 6.24
    assert activation(values).flatten().tolist() == pytest.approx(
        [0, 0, 6 / (1 + math.exp(8 * (5**0.5 - 2))), 10], abs=1e-3
    )


@pytest.mark.parametrize(("heads", "relative_fade"), [(1, True), (2, True), (2, False)])
def test_routing_attends_again_for_the_tokens_of_highest_entropy(heads, relative_fade):
    block, features = sadrt.DynamicRoutingTransformer(8, heads, reduction=1, expansion=1), torch.randn(1, 8, 4, 4)
    block.query.weight *= 8
    block.relative_fade = relative_fade
    tokens = features[0].flatten(1).T
    keys, values = (project(block.context_norm(tokens)).chunk(heads, 1) for project in (block.key, block.value))

    def attend(token):
        queries = block.query(block.query_norm(token)).chunk(heads)
        weights = [(k @ q / len(q) ** 0.5).softmax(0) for q, k in zip(queries, keys, strict=True)]
        entropy = sum(-(w * w.log()).sum() for w in weights) / heads
        return block.output(torch.cat([w @ v for w, v in zip(weights, values, strict=True)])), entropy

    eighth, *_ = highest = sorted(attend(token)[1] for token in tokens)[-8:]
    scale = 2 / (sum(highest) / 8 - eighth + 1e-3) if relative_fade else 1
    for token, actual in zip(tokens, block(features)[0].flatten(1).T, strict=True):
        update, entropy = attend(token)
        token = token + update
        if entropy > eighth:
            token = token + torch.tanh(scale * (entropy - eighth)) * attend(token)[0]
        assert torch.allclose(actual, token + block.mlp(block.mlp_norm(token)), atol=1e-5)


def test_routing_matters_from_the_first_step():
    block, features = sadrt.DynamicRoutingTransformer(48, 1, reduction=2, expansion=1), torch.randn(1, 48, 16, 16)
    routed, block.routing = block(features), False
    once = block(features)
    block.output.weight.zero_(), block.output.bias.zero_()
    assert (routed - once).abs().mean() > 0.2 * (once - block(features)).abs().mean()


def test_cbam_gates_channels_and_then_places():
    block, x = layers.Cbam(8), torch.randn(1, 8, 5, 5)
    first, _, second = block.channel
    mlp = lambda v: second.weight[..., 0, 0] @ (first.weight[..., 0, 0] @ v + first.bias).relu() + second.bias  # noqa: E731
    gated = x[0] * (mlp(x[0].flatten(1).mean(1)) + mlp(x[0].flatten(1).amax(1))).sigmoid()[:, None, None]
    place = (
        block.spatial.weight[0, :, 1:6, 1:6] * torch.stack([gated.mean(0), gated.amax(0)])
    ).sum() + block.spatial.bias
    assert torch.allclose(block(x)[0, :, 2, 2], gated[:, 2, 2] * place.sigmoid(), atol=1e-6)


def test_an_inverted_residual_has_mobilenets_weights_and_shortcut():
    block, x = layers.InvertedResidual(8, 8, expansion=6).eval(), torch.randn(1, 8, 4, 4)
    assert sum(p.numel() for p in block.parameters() if p.ndim == 4) == 8 * 48 + 48 * 9 + 48 * 8
    block.body[2][0].weight.zero_()
    assert torch.equal(block(x), x)


def test_stochastic_depth_falls_linearly_and_keeps_the_expectation():
    stages = layers.residual_stages(2, [2] * 5, survival=0.5)
    drops = [module for module in stages.modules() if isinstance(module, layers.StochasticDepth)]
    assert [drop.survival for drop in drops] == pytest.approx(np.linspace(1, 0.5, 10))
    draws = torch.stack([drops[3](torch.ones(2)) for _ in range(2000)])
    assert set(map(tuple, draws.tolist())) == {(0, 0), (1, 1)}
    assert draws.mean().item() == pytest.approx(drops[3].eval()(1.0), abs=0.03)


@pytest.mark.parametrize(("size", "divisor"), [(3, 2.862), (5, 4.391), (7, 6.351)])
def test_fourier_bessel_bases_match_the_power_series(size, divisor):
    def bessel(k, x):
        return sum((-1) ** m / math.factorial(m) / math.factorial(m + k) * (x / 2) ** (2 * m + k) for m in range(30))

    bases = garf.fourier_bessel_bases(size)
    for y, x in product(range(-(size // 2), size // 2 + 1), repeat=2):
        r, angle, expected = math.hypot(x, y) / (size / 2), math.atan2(y, x), []
        for k, zero in ((0, 2.4048), (1, 3.8317), (2, 5.1356), (0, 5.5201)):
            radial = bessel(k, zero * r) / abs(bessel(k + 1, zero)) * (r < 1) / divisor
            expected += (
                [radial * 2**0.5 * math.cos(k * angle), radial * 2**0.5 * math.sin(k * angle)] if k else [radial]
            )
        assert bases[:, y + size // 2, x + size // 2] == pytest.approx(expected, abs=1e-3)


def test_garf_equals_building_each_pixels_kernels_and_applying_them():
    bases = garf.multi_scale_bases((3, 5, 7))
    block, (feature, guidance) = garf.Garf(3, 8, bases), torch.randn(2, 2, 3, 5, 6)
    coefficients, padded = block.coefficients(feature + guidance), F.pad(feature, [3] * 4)
    assert coefficients.shape[1] == 108
    for b, y, x in product(range(2), range(5), range(6)):
        kernels = torch.einsum("nm,nij->mij", coefficients[b, :, y, x].reshape(18, 6), torch.tensor(bases).float())
        filtered = torch.einsum("cij,mij->cm", padded[b, :, y : y + 7, x : x + 7], kernels).flatten()
        expected = torch.tanh(block.mix.weight[..., 0, 0] @ filtered + block.mix.bias)
        assert torch.allclose(block(feature, guidance)[b, :, y, x], expected, atol=1e-5)


def test_confidence_blends_the_feature_with_the_guided_estimate():
    class Product(nn.Module):
        def forward(self, feature, guidance):
            return feature * guidance

    block = dfu.ConfidenceGuidance(1, Product())
    block.confidence.weight.zero_(), block.confidence.bias.fill_(math.log(3))  # a confidence of 0.75
    assert block(torch.full((1, 1, 1, 1), 2.0), torch.full((1, 1, 1, 1), 10.0)).item() == pytest.approx(1.5 + 0.25 * 15)


def plane(y, x):
    return 5 + 0.3 * x + 0.7 * y


RING = [(y, x) for y, x in product((-1, 0, 1), repeat=2) if x or y]
SLOPE = plane(*torch.meshgrid(torch.arange(9.0), torch.arange(11.0), indexing="ij"))[None, None]


@pytest.mark.parametrize("gamma", [4.0, 0.2])
def test_one_step_of_non_local_propagation(gamma):
    block, raw = propagation.NonLocalPropagation(steps=1), torch.linspace(-40, 90, 8)
    block.predict.bias[:] = torch.cat([torch.tensor([0.5, -1.25] * 8), raw])
    block.gamma.fill_(gamma)
    affinity = np.tanh(raw.numpy() / 100) / gamma * 0.8
    affinity /= max(np.abs(affinity).sum(), 1)
    expected = (1 - affinity.sum()) * plane(4, 5) + affinity @ [plane(4 + y - 1.25, 5 + x + 0.5) for y, x in RING]
    assert block(SLOPE, torch.zeros(1, 8, 9, 11), torch.full_like(SLOPE, 0.8))[0, 0, 4, 5] == pytest.approx(
        expected, abs=1e-5
    )


def test_the_target_dependent_update_adds_a_zero_sum_kernel():
    block, raw = propagation.TargetDependentUpdate(2), torch.linspace(-2, 3, 9)
    block.weights.weight.zero_(), block.offsets.weight.zero_(), block.offsets.bias.fill_(1.5), block.bias.fill_(0.25)
    block.weights.bias[:] = raw
    weights = raw.sigmoid().numpy() - raw.sigmoid().mean().item()
    expected = plane(4, 5) + 0.25 + weights @ [plane(4, 5), *(plane(5.5 + y, 6.5 + x) for y, x in RING)]
    assert block(SLOPE, torch.randn(1, 2, 9, 11))[0, 0, 4, 5] == pytest.approx(expected, abs=1e-5)


def test_cleaning_drops_points_seen_through_a_nearer_surface():
    sparse = torch.zeros(1, 1, 9, 40)
    sparse[0, 0, 4, [2, 4, 6, 30, 32]] = torch.tensor([5.0, 20, 5, 20, 21])
    assert lrru.clean_points(sparse)[0, 0, 4, [2, 4, 6, 30, 32]].tolist() == [5, 0, 5, 20, 21]


def test_edge_operators_on_one_bright_pixel_and_on_a_step():
    rgb = np.zeros((64, 64, 3), np.uint8)
    rgb[10, 10], rgb[:, 40:] = 120, 200
    edges = {name: map_[0, 0] for name, map_ in prepare(rgb, np.ones((64, 64)), ["sobel", "prewitt", "canny"]).items()}
    assert (edges["sobel"][10, 9], edges["prewitt"][10, 9]) == pytest.approx((120 * 2 / 4, 120 / 3))
    assert edges["sobel"][30, 39] == pytest.approx(200)
    assert np.flatnonzero(edges["canny"][30]).tolist() in ([39], [40])


@given(st.integers(1, 47), st.booleans())
def test_a_closed_gate_stops_the_geodesic_mean(wall, upright):
    values, gates = torch.rand(1, 1, 48, 48, generator=torch.Generator().manual_seed(wall)), torch.ones(2, 1, 48, 48)
    values[..., wall:] += 10
    gates[0, ..., wall - 1] = 0
    turn = (lambda plane: plane) if upright else (lambda plane: plane.mT)
    across, down = turn(gates if upright else gates.flip(0)).split(1)
    mean = turn(geodesic_mean(turn(values), torch.ones_like(values), across, down, (1, 2, 4, 8, 16)))
    assert (mean[..., :wall] - 0.5).abs().max() < 0.25
    assert (mean[..., wall:] - 10.5).abs().max() < 0.25


@given(st.integers(0, 99), st.integers(1, 3))
def test_filters_made_of_shifts_equal_pooling(seed, radius):
    plane = 0.1 + torch.rand(1, 1, 9, 11, generator=torch.Generator().manual_seed(seed))
    pooling = torch.nn.functional
    assert torch.equal(filters.dilate(plane, radius), pooling.max_pool2d(plane, 2 * radius + 1, 1, radius))
    assert torch.allclose(filters.erode(plane, radius), -pooling.max_pool2d(-plane, 2 * radius + 1, 1, radius))
    assert torch.allclose(filters.blur(plane), pooling.avg_pool2d(plane, 3, 1, 1, count_include_pad=False))


def floor_under_rings(spacing):
    """Sparse metres, (1, 1, 128, 32), the true inverse depth of each cell, and the cells between the rings."""
    inverse = lambda rows: 0.02 + 0.001 * rows[:, None]  # noqa: E731
    sparse, middles = torch.zeros(1, 1, 128, 32), CELL * torch.arange(128 // CELL) + (CELL - 1) / 2
    rings = torch.arange(3, 128, spacing)
    sparse[0, 0, rings, ::2] = 1 / inverse(rings)
    return sparse, inverse(middles), (middles > rings[0]) & (middles < rings[-1])


@given(st.integers(2, 60))
def test_the_prefill_is_exact_on_a_floor_at_any_ring_spacing(spacing):
    sparse, expected, between = floor_under_rings(spacing)
    filled = prefill(sparse)
    for candidate in (filled["candidates"], guided_candidate(torch.ones(1, 1, 32, 8), filled)):
        assert torch.allclose(candidate[0, 0, between], expected[between], rtol=1e-3)


def test_the_guided_candidate_changes_depth_where_the_cost_peaks():
    sparse, cost = torch.zeros(1, 1, 64, 32), torch.full((1, 1, 16, 8), 1e-4)
    sparse[0, 0, 2], sparse[0, 0, 61], cost[0, 0, 4] = 10, 2, 1
    depth = 1 / guided_candidate(cost, prefill(sparse))[0, 0]
    assert torch.allclose(depth[1:4], torch.tensor(10.0), rtol=0.01)
    assert torch.allclose(depth[5:15], torch.tensor(2.0), rtol=0.01)


@given(st.integers(0, 99), st.sampled_from([0.01, 30.0]))
def test_prefilled_features_are_bounded_and_free_of_scale(seed, scale):
    draws = torch.rand(2, 1, 1, 64, 96, generator=torch.Generator().manual_seed(seed))
    sparse = (1 + 50 * draws[0]) * (draws[1] <= draws[1].min() + 0.002 * seed)
    features = prefill(sparse)["features"]
    assert features.abs().max() < 2.5
    assert torch.allclose(prefill(scale * sparse)["features"], features, atol=0.01)


def test_the_four_views_return_to_the_frames_pixels():
    maps = torch.rand(2, 1, 8, 12, generator=torch.Generator().manual_seed(0))
    views = four_views(maps, rows=2)
    assert len({tuple(view.flatten().tolist()) for view in views}) == 8
    assert torch.equal(four_views(maps.permute(0, 2, 3, 1), rows=1), views.permute(0, 2, 3, 1))
    assert all(torch.equal(each[..., 2:, :-2], maps[..., 2:, :-2]) for each in from_four_views(views, 2))
