"""Distillation: a model labels pictures for the one in training, on the same device."""

import torch
from torch.nn import functional as F

from standout.inference.model_file import ModelFile
from standout.nets.blocks import resize
from standout.training.batches import Batch, as_floats
from standout.training.restore import restored


class Teacher:
    """Not a module, so that it stays out of the learner's checkpoints."""

    def __init__(self, model: ModelFile, device: torch.device) -> None:
        self.network = restored(model).to(device, memory_format=torch.channels_last)  # type: ignore[call-overload]
        self.size = model.preset.size

    def label(self, batch: Batch) -> None:
        """Fill in the masks that the batch lacks."""
        photos = as_floats(batch["photo"][batch["unlabelled"]])
        if len(photos):
            logits = self.network(F.interpolate(photos, size=self.size, mode="bilinear"))[-1].float()
            batch["mask"][batch["unlabelled"]] = (255 * resize(logits, photos).sigmoid()[:, 0]).round().byte()
