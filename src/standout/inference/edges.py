"""The edge stage, coarse to fine: each level doubles or triples the size, and runs only along the edge."""

import math
from collections.abc import Iterator

import cv2
import numpy as np

from standout.inference.predict import CANVAS_PIXELS, to_mask
from standout.inference.runtime import Runtime, Values
from standout.photos.photo import resized, within

GRID = 16  # the network's stride. Tiles start on it, so neighbours compute the same features
HALO = 16
STRIP = 96
MAX_STEP = 3.0
CELL = 4  # the band is worked out on cells of this many pixels
FIRMNESS = 1.25  # on the logits: the stage would take some of the network's doubt for transparency
CLEAR = 0.02  # alpha this near to 0 or 1 becomes 0 or 1

Place = tuple[int, slice, slice]  # the top of a tile's strip, and the tile's rows and columns
Range = tuple[int, int]  # the levels of a mask between which it is neither background nor subject
DOUBTFUL = (16, 170)  # of the network's mask, where mild doubt inside the subject is no reason to open a hole
PARTIAL = (8, 247)  # of alpha from the level before


def looseness_at(size: tuple[int, int]) -> float:
    """How far off the network's mask is at `size`: 1 at the size of the training photos, more as it is enlarged."""
    return math.sqrt(size[0] * size[1]) / 350


def refine_edges(runtime: Runtime, rgb: np.ndarray, logits: np.ndarray) -> np.ndarray:
    """8-bit alpha at the size of `rgb`."""
    size = rgb.shape[1], rgb.shape[0]
    first = within(size, CANVAS_PIXELS)
    ratio = math.sqrt(size[0] * size[1] / (first[0] * first[1]))
    count = math.ceil(math.log(ratio, MAX_STEP)) if ratio > 1.25 else 0
    photos = [rgb]
    for level in range(count - 1, -1, -1):
        photos.append(resized(photos[-1], within(size, CANVAS_PIXELS * ratio ** (2 * level / count))))
    photo = photos.pop()
    size = photo.shape[1], photo.shape[0]
    looseness = looseness_at(size)
    alpha = to_mask(FIRMNESS * logits, size)
    alpha = _refine(
        runtime,
        photo,
        alpha,
        _band(alpha, 1 + round(3 * looseness), DOUBTFUL),
        DOUBTFUL,
        looseness,
        strip=size[1] + GRID,
    )
    for photo in photos[::-1]:
        band = _band(alpha, 1, PARTIAL)
        alpha = _refine(runtime, photo, resized(alpha, (photo.shape[1], photo.shape[0])), band, PARTIAL, 0.0, STRIP)
    return alpha


def _band(mask: np.ndarray, reach: int, unsure: Range) -> np.ndarray:
    """On cells: 255 within `reach` cells of where the mask is `unsure`, fading out over one more."""
    cells = cv2.resize(mask, (-(-mask.shape[1] // CELL), -(-mask.shape[0] // CELL)), interpolation=cv2.INTER_AREA)
    near = np.ones((2 * reach + 1,) * 2, np.uint8)
    mixed = (cv2.dilate(cells, near) > unsure[0]) & (cv2.erode(cells, near) < unsure[1])
    return cv2.blur(mixed * np.uint8(255), (2 * (reach > 1) + 1,) * 2)


def _tiles(band: np.ndarray, strip: int) -> Iterator[Place]:
    """Rectangles that cover the band, strip by strip. Strips overlap by `GRID`."""
    for top in range(0, len(band), strip):
        rows = band[top : top + strip + GRID]
        columns = np.flatnonzero(rows.max(0))
        for run in np.split(columns, np.flatnonzero(np.diff(columns) > 3 * HALO) + 1) if len(columns) else ():
            held = np.flatnonzero(rows[:, run[0] : run[-1] + 1].max(1))
            yield top, slice(top + held[0], top + held[-1] + 1), slice(run[0], run[-1] + 1)


def _refine(
    runtime: Runtime, rgb: np.ndarray, mask: np.ndarray, band: np.ndarray, unsure: Range, looseness: float, strip: int
) -> np.ndarray:
    band = cv2.resize(band, (mask.shape[1], mask.shape[0]))
    graph = "polish" if not looseness and runtime.has("polish") else "refine"

    def refined(place: Place) -> tuple[Place, np.ndarray]:
        _, rows, columns = place
        weight = band[rows, columns] * np.float32(1 / 255)
        tile = _tile_alpha(runtime, graph, rgb, mask, rows, columns, looseness)
        return place, cv2.blendLinear(tile, _stretched(mask[rows, columns], unsure), weight, 1 - weight)

    alpha = _stretched(mask, unsure)
    for (top, rows, columns), tile in runtime.each(graph, refined, _tiles(band, strip)):
        if top:  # fade in over the rows that the strip above has already written
            fade = np.minimum(1, (np.arange(rows.start, rows.stop, dtype=np.float32) - top + 0.5) / GRID)
            weight = np.repeat(fade[:, None], tile.shape[1], 1)
            tile = cv2.blendLinear(tile, alpha[rows, columns], weight, 1 - weight)
        alpha[rows, columns] = tile
    return alpha


def _stretched(mask: np.ndarray, unsure: Range) -> np.ndarray:
    """Outside the band the mask is nearly 0 or 255, and must be exactly so."""
    scale = 255 / (unsure[1] - unsure[0])
    return cv2.addWeighted(mask, scale, mask, 0, -unsure[0] * scale)


def _tile_alpha(
    runtime: Runtime, graph: str, rgb: np.ndarray, mask: np.ndarray, rows: slice, columns: slice, looseness: float
) -> np.ndarray:
    top, left = (max(0, (span.start - HALO // 2) // GRID * GRID) for span in (rows, columns))
    height, width = (
        max(2, -(-(span.stop + HALO // 2 - start) // GRID)) * GRID for span, start in ((rows, top), (columns, left))
    )
    values: Values = {"looseness": np.full((1, 1, 1, 1), looseness, np.float32)}
    for name, layer in ("tile", rgb), ("mask", mask):
        part = layer[top : top + height, left : left + width]
        values[name] = cv2.copyMakeBorder(part, 0, height - len(part), 0, width - part.shape[1], cv2.BORDER_REFLECT)[
            None
        ]
    (tile,) = runtime.run(graph, values).values()
    alpha = tile[0, 0, rows.start - top : rows.stop - top, columns.start - left : columns.stop - left]
    scale = 255 / (1 - 2 * CLEAR)
    return cv2.addWeighted(alpha, scale, alpha, 0, -CLEAR * scale, dtype=cv2.CV_8U)
