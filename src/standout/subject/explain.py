"""How a mask came about, in one picture: SRM's Figure 8 and RAM's Figure 6."""

import numpy as np
from PIL import Image, ImageDraw, ImageFont

from standout.inference.predict import Prediction, to_mask
from standout.photos.photo import Photo, resized

SIDE = 320
LABEL = 28
GAP = 8
COLUMNS = 5
BOX_COLOURS = ("#ff3b30", "#ffcc00", "#00c7be", "#bf5af2")


def explanation(photo: Photo, prediction: Prediction, mask: np.ndarray) -> Image.Image:
    width, height = (max(1, round(side * SIDE / max(photo.size))) for side in photo.size)
    size = width, height
    verdict = f"result, confidence {prediction.confidence:.2f}" if prediction.found else "no subject"
    panels = {"photo": resized(photo.visible(), size)}
    panels |= {name: to_mask(logits, size) for name, logits in prediction.named().items()}
    panels[verdict] = resized(mask, size)
    columns = len(panels) if len(panels) <= COLUMNS else min(COLUMNS, -(-len(panels) // 2))
    across, down = max(width, 200) + GAP, height + LABEL + GAP
    sheet = Image.new("RGB", (columns * across + GAP, -(-len(panels) // columns) * down + GAP), "white")
    draw = ImageDraw.Draw(sheet)
    for index, (name, pixels) in enumerate(panels.items()):
        left, top = GAP + index % columns * across, GAP + index // columns * down + LABEL
        draw.text((left, top - 6), name, "black", ImageFont.load_default(16), anchor="ls")
        sheet.paste(Image.fromarray(pixels), (left, top))
        for number, box in enumerate(prediction.boxes):
            if name in ("photo", f"patch {number + 1}"):
                xs, ys = left + np.sort(box[::2]) * (width - 1), top + box[1::2] * (height - 1)
                draw.rectangle((xs[0], ys[0], xs[1], ys[1]), outline=BOX_COLOURS[number % len(BOX_COLOURS)], width=2)
    return sheet
