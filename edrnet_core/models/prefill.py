"""Dense candidates for inverse depth, from sparse depth, with standard operators only. Nothing here is learned.

Everything is on a grid of cells, (h, w) = (H / 4, W / 4). "The point above" a cell is a weighted mean of all the
points above it, with weights that fall so steeply that the nearest ring decides. That takes two matrix products, where
an exact search would take a distance transform.
"""

import torch
from torch import Tensor
from torch.nn import functional as F

CELL = 4  # pixels
CANDIDATES, FEATURES = 10, 20  # channels

# The weights span about 45 orders of magnitude. These factors centre them in the range of FP32.
_LOG_COLUMN_PEAK, _ROW_PEAK = 16.0, 1e7
_LOG_PEAK = 32.0  # of their product
_WRONG_SIDE = 1e-10  # the weight of points below, which stand in for those above where there are none


def prefill(sparse: Tensor) -> dict[str, Tensor]:
    """From metres, (B, 1, H, W), with 0 for none.

    "candidates", (B, CANDIDATES, h, w), are in 1/m. The first four are the line between the points above and below
    (exact on a floor at any ring spacing), the point above, the point below and the nearest point.
    "features", (B, FEATURES, h, w), are within about ±2, and do not change with the scene's scale.
    "proximity", (B, 1, h, w), is about 1 at a point and falls with the square of the distance.
    The other entries are for `guided_candidate`.
    """
    batch, _, height, width = sparse.shape
    inverse = inverse_depth(sparse)
    by_column = inverse.reshape(batch, -1, CELL, width).amax(2).reshape(batch, -1, width // CELL, CELL)
    by_column = by_column.permute(0, 3, 1, 2)  # (B, CELL, h, w): the nearest point in each column of a cell
    inverse = inverse.reshape(batch, 1, height, -1, CELL).amax(4)  # (B, 1, H, w): rows keep their exact place
    rings = torch.cat([(inverse > 0).float(), inverse], 1) @ _column_weights(inverse)
    offsets = _row_offsets(inverse)
    row_weights, offsets = _row_weights(offsets), torch.cat([offsets, offsets])

    weight, ends, rows = _one_sided_means(rings, row_weights, offsets)
    (above, below), (up, down), (weight_above, weight_below) = (_pair(each) for each in (ends, rows, weight))
    linear = above + (up / (up - down).clamp(min=0.5)).clamp(0, 1) * (below - above)
    nearest = (above * weight_above + below * weight_below) / (weight_above + weight_below)

    # Weights that favour the second ring give each side's slope, and so where a floor meets a wall.
    _, outer_ends, outer_rows = _one_sided_means(rings, row_weights * 1e-3 * (offsets.abs() ** 3 + 1), offsets)
    run = outer_rows - rows
    extrapolated = ends - (outer_ends - ends) * run * rows / (run * run + 2)
    extrapolated = torch.minimum(torch.maximum(extrapolated, 0.5 * ends), 2 * ends)

    foreground = dilate(torch.maximum(linear, nearest), 1)
    closed = erode(foreground, 1)  # covers points that the LiDAR saw past an object's edge
    extremes = [foreground, erode(linear, 1), closed, dilate(foreground, 2)]
    others = torch.cat([above, below, nearest, *extremes, extrapolated], 1)

    _, right, _, under = neighbours(linear)
    has_point = by_column.amax(1, keepdim=True) > 0
    log_weight = weight.log() - _LOG_PEAK
    features = [
        contrast(others, linear, 0.15),
        contrast(torch.cat([right, under], 1), linear, 0.04),
        2 * has_point.float() - 1,
        2 + 4 * log_weight / (12 - log_weight),
        2 * rows / (rows.abs() + 24),
        torch.where(by_column > 0, 0.5 + 0.75 * contrast(by_column, linear, 0.08), -1.5),
    ]
    return {
        "candidates": torch.cat([linear, others], 1),
        "features": torch.cat(features, 1),
        "proximity": 2.2e-5 * (weight_above + weight_below) ** (1 / 3),
        "ring_weights": rings[:, :1],
        "row_weights": row_weights,
        "weight": weight,
    }


def guided_candidate(cost: Tensor, filled: dict[str, Tensor]) -> Tensor:
    """Inverse depth that goes from the point above to the point below in step with `cost`, which is positive.

    Both are (B, 1, h, w). An even cost gives a straight line, and a peak gives an outline. `filled` is from `prefill`.
    """
    ring_weights, cells = filled["ring_weights"], _positions(cost, 2)
    at_rows = (0.5 - _row_offsets(ring_weights) / CELL).clamp(0, 1).T @ cost  # summed from the top: (B, 1, H, w)
    at_cells = (0.5 + cells[:, None] - cells).clamp(0, 1) @ cost
    top, bottom = _pair(_by_side(filled["row_weights"] @ (at_rows * ring_weights)) / filled["weight"])
    above, below = _pair(filled["candidates"][:, 1:3])
    return above + ((at_cells - top) / (bottom - top).clamp(min=1e-3)).clamp(0, 1) * (below - above)


def inverse_depth(sparse: Tensor) -> Tensor:
    """From metres to 1/m. Both have 0 for none."""
    return torch.where(sparse > 0, 1 / sparse.clamp(min=1e-3), 0)


def dilate(values: Tensor, radius: int) -> Tensor:
    return F.max_pool2d(values, 2 * radius + 1, 1, radius)


def erode(values: Tensor, radius: int) -> Tensor:
    return -dilate(-values, radius)


def contrast(values: Tensor, reference: Tensor, half_way: float) -> Tensor:
    """-2..2, and ±1 where a value differs from the positive reference by the fraction `half_way`."""
    difference = values - reference
    return 2 * difference / (difference.abs() + half_way * reference)


def neighbours(values: Tensor) -> list[Tensor]:
    """What lies one cell to the left, to the right, above and below. The border repeats."""
    padded = F.pad(values, (1, 1, 1, 1), mode="replicate")
    return [padded[:, :, 1:-1, :-2], padded[:, :, 1:-1, 2:], padded[:, :, :-2, 1:-1], padded[:, :, 2:, 1:-1]]


def _one_sided_means(rings: Tensor, row_weights: Tensor, offsets: Tensor) -> tuple[Tensor, Tensor, Tensor]:
    """The total weight, the mean inverse depth and the mean row offset. Each is (B, 2, h, w): above, then below."""
    weight, total = map(_by_side, _pair(row_weights @ rings))
    return weight, total / weight, _by_side((row_weights * offsets) @ rings[:, :1]) / weight


def _column_weights(rows: Tensor) -> Tensor:
    """(w, w). They fall fast, so that a tilted ring is not taken for the next one, and never reach zero."""
    columns = _positions(rows, 3)
    distance = (columns[:, None] - columns).abs().clamp(max=200)
    near, far = -7 * torch.log(1 + distance / 2) - 0.4 * distance, -20 - 3 * torch.log(1 + distance)
    return torch.exp(_LOG_COLUMN_PEAK + torch.maximum(near, far))


def _row_offsets(rows: Tensor) -> Tensor:
    """(h, H): by how many pixels each of the H `rows` lies above the middle of each cell."""
    positions = _positions(rows, 2)
    return positions[::CELL, None] + (CELL - 1) / 2 - positions


def _row_weights(offsets: Tensor) -> Tensor:
    """(2h, H): for the points above each cell, then for those below."""
    falloff = 1 / (1 + offsets.abs().clamp(max=800) / 6)
    cubed = falloff * falloff * falloff
    weights = _ROW_PEAK * cubed * cubed
    return torch.cat([torch.where(side, weights, _WRONG_SIDE * weights) for side in (offsets > 0, offsets < 0)])


def _by_side(sums: Tensor) -> Tensor:
    """(B, 1, 2h, w) to (B, 2, h, w)."""
    return sums.reshape(sums.shape[0], 2, -1, sums.shape[3])


def _pair(channels: Tensor) -> list[Tensor]:
    return list(channels.split([1, 1], 1))


def _positions(like: Tensor, axis: int) -> Tensor:
    return torch.arange(like.shape[axis], device=like.device).float()
