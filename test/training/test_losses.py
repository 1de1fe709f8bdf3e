import math

import cv2
import numpy as np
import pytest
from support import require

torch = require("torch")

from edrnet_core import EdrnetError
from edrnet_core.training import losses
from edrnet_core.training.losses import Objective, Target


def as_map(values):
    return torch.tensor(np.atleast_2d(values), dtype=torch.float32)[None, None]


def target_of(values):
    return Target(as_map(values), torch.zeros_like(as_map(values)))


DEPTH, TARGET = as_map([2.5, 9.0, 5.0, 5.0]), target_of([2.0, 6.0, 0.0, math.inf])
RANDOM_DEPTH, RANDOM_TRUTH = np.random.default_rng(0).uniform(5, 6, (2, 8, 9))


@pytest.mark.parametrize(
    ("loss", "expected"),
    [
        (losses.l1, 1.75),
        (losses.smooth_l1, (0.125 + 2.5) / 2),
        (losses.l1_l2, 1.75 + (0.25 + 9) / 2),
        (losses.dice, (0.25 + 9) / (2.5**2 + 81 + 4 + 36)),
        (losses.relative_roots, (1.75 / 4 + 0.004) ** 0.5 + 0.8 * (4.625**0.5 / 4 + 0.004) ** 0.5),
    ],
)
def test_losses_count_only_labelled_pixels(loss, expected):
    assert loss(DEPTH, TARGET).item() == pytest.approx(expected, rel=1e-4)


def test_hybrid_adds_the_cross_entropy_of_the_true_bin():
    def chance(depth, truth):
        low = math.floor(math.log(truth) / 0.05) * 0.05
        below = lambda edge: 1 / (1 + math.exp(-(edge - math.log(depth)) / 0.05))  # noqa: E731
        return below(low + 0.05) - below(low)

    expected = 1.75 - (math.log(chance(2.5, 2)) + math.log(chance(9, 6))) / 2
    assert losses.hybrid(DEPTH, TARGET).item() == pytest.approx(expected, rel=1e-4)


def test_depth_that_is_far_too_near_can_cost_more():
    def extra(depth):
        costs = (losses.relative_roots(as_map([[depth]]), target_of([[10.0]]), 0, 0, weight, 1) for weight in (2, 0))
        return float(next(costs) - next(costs))

    assert [extra(depth) for depth in (5, 9, 15)] == pytest.approx([2 * 3 / 10, 0, 0], abs=1e-6)


def confidence_loss(confidence, depth, truth, unobserved, grey=128):
    """Of four equal rows."""
    confidence, depth, truth, unobserved = (as_map([row] * 4) for row in (confidence, depth, truth, unobserved))
    return losses.confidence_loss(confidence, depth, Target(truth, torch.full_like(truth, grey)), unobserved > 0).item()


def test_confidence_is_taught_to_be_zero_in_the_sky_and_nothing_where_truth_is_unknown():
    loss = confidence_loss([0.8, 0.3, 0.5, 0.1], depth=[5.1] * 4, truth=[5, 5.5, 0, math.inf], unobserved=[0] * 4)
    assert loss == pytest.approx(-np.log([0.8, 0.7, 0.9]) @ [1, *[losses.WRONG_WEIGHT] * 2] / 4, rel=1e-4)


def test_confidence_is_taught_to_be_zero_where_the_sensor_does_not_look_even_if_depth_is_right():
    loss = confidence_loss([0.8, 0.8, 0.3, 0.3], depth=[5] * 4, truth=[5, 5, 0, 0], unobserved=[0, 1, 1, 0])
    assert loss == pytest.approx(-np.log([0.8, 0.2, 0.7]) @ [1, *[losses.UNOBSERVED_WEIGHT] * 2] / 4, rel=1e-4)


@pytest.mark.parametrize(("grey", "weight"), [(20, losses.SEEN_THROUGH_WEIGHT), (128, losses.WRONG_WEIGHT)])
def test_confidence_in_the_backgrounds_depth_costs_most_on_a_dark_object(grey, weight):
    loss = confidence_loss([0.5] * 4, depth=[9] * 4, truth=[3] * 4, unobserved=[0] * 4, grey=grey)
    assert loss == pytest.approx(weight * math.log(2), rel=1e-4)


def test_confidence_in_a_pixel_between_two_surfaces_costs_more():
    loss = confidence_loss([1, 0.5, 1, 1], depth=[2, 4, 8, 8], truth=[2, 2, 8, 8], unobserved=[0] * 4)
    assert loss == pytest.approx(losses.FLYING_PIXEL_WEIGHT * math.log(2) / 4, rel=1e-4)


def test_on_dense_depth_the_gradient_is_sobels():
    magnitude, _ = losses.sobel_magnitude(as_map(RANDOM_DEPTH), target_of(RANDOM_DEPTH).known)
    expected = np.hypot(cv2.Sobel(RANDOM_DEPTH, -1, 1, 0), cv2.Sobel(RANDOM_DEPTH, -1, 0, 1))
    assert np.allclose(magnitude[0, 0, 1:-1, 1:-1], expected[1:-1, 1:-1], atol=1e-4)


def test_holes_in_the_truth_are_not_edges():
    ramp = np.tile(10 + 0.1 * np.arange(30), (20, 1))
    target = target_of(ramp * (np.random.default_rng(0).random(ramp.shape) < 0.2))
    magnitude, where = losses.sobel_magnitude(target.depth, target.known)
    assert where.sum() > target.known.sum() / 2
    assert magnitude[where].max() == pytest.approx(0.8, abs=1e-3)
    assert losses.edge_matching(as_map(ramp), target)[0].item() == pytest.approx(0, abs=1e-5)


def test_edge_terms_and_the_composite_on_a_missed_step():
    flat, target = as_map([[10.0] * 4] * 3), target_of([[10.0, 10, 12, 12]] * 3)
    strength = (8 + 8) / 4  # Sobel's magnitude is four times the step, on either side of it
    claimed = 1 / (1 + math.exp(4))
    position = (2 * (1 - claimed) + 2 * claimed) / 4
    assert [term.item() for term in losses.edge_matching(flat, target)] == pytest.approx([strength, position], abs=2e-3)

    expected = 0.3 * (strength + position) + 0.2 * 1 + 0.2 * 0 + 0.3 * 8 / (400 + 488)
    assert losses.composite(flat, target).item() == pytest.approx(expected, abs=2e-3)


def test_total_variation_is_cheap_across_image_edges():
    depth = as_map([[1.0, 3], [2, 4]])
    assert losses.total_variation(depth, Target(depth, 0 * depth)).item() == 3
    assert losses.total_variation(depth, Target(depth, as_map([[0, 25.5]] * 2))).item() == pytest.approx(1 + 2 / math.e)


@pytest.mark.parametrize("term", range(5))
def test_every_term_has_a_finite_gradient_on_semi_dense_truth(term):
    depth, target = as_map(RANDOM_DEPTH).requires_grad_(), target_of(RANDOM_TRUTH * (RANDOM_TRUTH > 5.6))
    terms = [
        *losses.edge_matching(depth, target),
        *(f(depth, target) for f in (losses.l1, losses.total_variation, losses.dice)),
    ]
    terms[term].sum().backward()
    assert 0 < depth.grad.abs().sum() < math.inf


def test_earlier_estimates_count_as_in_lrru():
    truth = as_map([5.0])
    outputs = {"earlier": torch.cat([truth + 1000, truth + 100, truth + 10], 1), "depth": truth + 1}
    loss = Objective("l1", {})(outputs, {"ground_truth": truth, "rgb": truth})
    assert loss.item() == pytest.approx(0.512 * 1000 + 0.64 * 100 + 0.8 * 10 + 1)


def test_a_wrong_weight_lists_the_right_ones():
    with pytest.raises(EdrnetError, match="alpha, beta, gamma, delta"):
        Objective("composite", {"weight": 1})
