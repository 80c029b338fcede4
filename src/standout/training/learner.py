"""One phase of a recipe as a Lightning module: its budget, rates, validation and log."""

import math
import time
from collections.abc import Iterable
from copy import deepcopy
from fnmatch import fnmatchcase
from typing import Any, NamedTuple

import torch
from lightning import LightningModule
from lightning.pytorch.loggers import TensorBoardLogger
from torch import Tensor, nn
from torch.nn import functional as F
from torch.utils.data import DataLoader

from standout.errors import OptionError
from standout.evaluation.pairs import Pair
from standout.subject.segmenter import Segmenter
from standout.training.batches import Batch, as_floats
from standout.training.losses import hard_iou
from standout.training.recipe import Phase
from standout.training.tasks import TASKS
from standout.training.teacher import Teacher

ENDLESS = 10**8
SAMPLE_SIZE = 192


def rate_groups(network: nn.Module, phase: Phase) -> list[dict[str, Any]]:
    """Freeze what the phase gives no rate, and group the other weights by rate. Names may hold shell wildcards."""
    groups: dict[tuple[float, bool], list[nn.Parameter]] = {}
    for name, weight in network.named_parameters():
        prefixes = [prefix for prefix in phase.rates if fnmatchcase(f"{name}.", f"{prefix}.*")]
        rate = phase.rates[max(prefixes, key=len)] if prefixes else 0
        weight.requires_grad_(rate > 0)
        if rate:
            groups.setdefault((rate, weight.ndim > 1), []).append(weight)
    if not groups:
        parts = ", ".join(name for name, _ in network.named_children())
        raise OptionError(f"phase {phase.name}: its rates match no weight; the network's parts are {parts}")
    return [
        {"params": weights, "lr": rate, "peak": rate, "weight_decay": phase.weight_decay * decayed}
        for (rate, decayed), weights in groups.items()
    ]


class Material(NamedTuple):
    """What a network learns from."""

    training: list[Pair]
    validation: list[Pair]
    teacher: Segmenter | None = None


class Learner(LightningModule):
    def __init__(self, network: nn.Module, phase: Phase, material: Material, seed: int, workers: int) -> None:
        super().__init__()
        self.network = network
        self.phase = phase
        self.task = TASKS[phase.task]
        self.step = deepcopy(self.task.step)  # where it is a module, what it remembers goes into the checkpoints
        self.material = material
        self.seed, self.workers = seed, workers
        self.groups = rate_groups(network, phase)
        self.spent = {"seconds": 0.0, "progress": 0.0, "plateau": 1.0, "best_mae": math.inf}
        self.ticked = time.monotonic()

    def configure_optimizers(self) -> torch.optim.Optimizer:
        if self.phase.optimizer == "sgd":
            return torch.optim.SGD(self.groups, momentum=self.phase.momentum)
        # Lightning refuses to clip for a fused optimiser under mixed precision, so `clip` is applied below.
        return torch.optim.AdamW(self.groups, betas=(self.phase.momentum, 0.99), fused=True)

    def train_dataloader(self) -> DataLoader[Batch]:
        ranks = self.trainer.world_size
        return self._loader(
            self.material.training, self.seed, range(self.global_step * ranks + self.global_rank, ENDLESS, ranks)
        )

    def val_dataloader(self) -> DataLoader[Batch]:
        batches = math.ceil(len(self.material.validation) / self.phase.batch)
        ranks = self.trainer.world_size
        # Every rank must take part in the mean, so with too few batches each takes them all.
        numbers = range(self.global_rank, batches, ranks) if batches >= ranks else range(batches)
        return self._loader(self.material.validation, None, numbers)

    def _loader(self, pairs: list[Pair], seed: int | None, numbers: Iterable[int]) -> DataLoader[Batch]:
        lanes = self.trainer.world_size * max(1, self.workers)
        batches = self.task.batches(pairs, self.phase, seed, self.material.teacher, lanes)
        return DataLoader(
            batches,
            batch_size=None,
            sampler=numbers,
            num_workers=self.workers,
            pin_memory=self.device.type == "cuda",
        )

    def on_train_start(self) -> None:
        self.network.train()
        for module in self.network.modules():
            frozen = {weight.requires_grad for weight in module.parameters()} == {False}
            if frozen or (isinstance(module, nn.BatchNorm2d) and self.phase.freeze_statistics):
                module.eval()
        if self.phase.distil and self.material.teacher:
            self.teacher = Teacher(self.material.teacher.model, self.device)
        self.ticked = time.monotonic()

    def on_train_batch_start(self, batch: Batch, index: int) -> None:
        start, end = self.phase.decay
        factor = (start + (end - start) * self.spent["progress"]) * self.spent["plateau"]
        factor *= min(1, (self.global_step + 1) / (self.phase.warmup + 1))
        for group in self.trainer.optimizers[0].param_groups:
            group["lr"] = group["peak"] * factor
        self.log(f"{self.phase.name}/rate_factor", factor)

    def training_step(self, batch: Batch) -> Tensor:
        if self.phase.distil:
            self.teacher.label(batch)
        loss = self.step(self.network, batch, self.phase).loss
        self.log(f"{self.phase.name}/loss", loss.detach())
        return loss

    def on_before_optimizer_step(self, optimizer: torch.optim.Optimizer) -> None:
        if self.phase.clip:
            nn.utils.clip_grad_norm_(self.network.parameters(), self.phase.clip, foreach=True)

    def tick(self) -> float:
        """Count the step just taken against the budget. Returns the share that is spent, the same on every rank."""
        now = time.monotonic()
        self.spent["seconds"] += now - self.ticked
        self.ticked = now
        photos = self.global_step * self.phase.batch * self.trainer.world_size
        used = self.global_step, photos / len(self.material.training), self.spent["seconds"] / 60
        budgets = self.phase.steps, self.phase.epochs, self.phase.minutes
        progress = max(amount / budget for amount, budget in zip(used, budgets, strict=True) if budget)
        self.spent["progress"] = self.trainer.strategy.broadcast(min(1.0, progress))
        return self.spent["progress"]

    def validation_step(self, batch: Batch, index: int) -> None:
        truth, counted = as_floats(batch["mask"]), as_floats(batch["counted"])
        found = self.step(self.network, batch, self.phase).shown(truth)
        scores = {
            "mae": ((found - truth).abs() * counted).sum() / counted.sum(),
            "iou": hard_iou((found > 0.5) * counted, (truth > 0.5) * counted).mean(),
        }
        self.log_dict(
            {f"{self.phase.name}/val_{key}": value for key, value in scores.items()},
            batch_size=len(truth),
            sync_dist=True,
        )
        if index == 0 and isinstance(self.logger, TensorBoardLogger):
            rows = as_floats(batch["photo"]), truth.expand(-1, 3, -1, -1), found.expand(-1, 3, -1, -1)
            sheet = torch.cat([F.interpolate(row, size=SAMPLE_SIZE, mode="area") for row in rows], 2)
            self.logger.experiment.add_images(f"{self.phase.name}/photo, truth, found", sheet, self.global_step)

    def on_validation_end(self) -> None:
        mae = float(self.trainer.callback_metrics[f"{self.phase.name}/val_mae"])
        if mae >= self.spent["best_mae"]:
            self.spent["plateau"] *= self.phase.plateau
        self.spent["best_mae"] = min(mae, self.spent["best_mae"])

    def on_save_checkpoint(self, checkpoint: dict[str, Any]) -> None:
        checkpoint["spent"] = self.spent

    def on_load_checkpoint(self, checkpoint: dict[str, Any]) -> None:
        self.spent = checkpoint["spent"]
