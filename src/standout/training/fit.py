"""Run one phase on Lightning, from its checkpoint where there is one."""

import logging
import warnings
import zlib
from contextlib import nullcontext
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

import torch
from lightning import Trainer
from lightning.pytorch.loggers import TensorBoardLogger
from lightning.pytorch.strategies import DDPStrategy
from torch import nn

from standout.cores import usable_cores
from standout.errors import OptionError
from standout.training.learner import ENDLESS, Learner, Material
from standout.training.pace import Pace
from standout.training.recipe import Phase, Recipe
from standout.training.winograd import faster_convolutions


@dataclass(frozen=True)
class Hardware:
    device: str = "auto"  # cpu, cuda or auto
    processes: int = 1
    threads: int | None = None  # in each process

    def __post_init__(self) -> None:
        if self.device not in ("auto", "cpu", "cuda"):
            raise OptionError(f"cannot train on {self.device}; choose cpu or cuda")
        if self.on_cuda and torch.cuda.device_count() < self.processes:
            raise OptionError(
                f"PyTorch sees {torch.cuda.device_count()} CUDA devices, not {self.processes}; try --device cpu"
            )

    @property
    def on_cuda(self) -> bool:
        return self.device == "cuda" or (self.device == "auto" and torch.cuda.is_available())

    @property
    def cores(self) -> int:
        return self.threads or max(1, usable_cores() // self.processes)

    @property
    def precision(self) -> Literal["bf16-mixed", "16-mixed", "32-true"]:
        if self.on_cuda:
            return "bf16-mixed" if torch.cuda.is_bf16_supported(including_emulation=False) else "16-mixed"
        return "bf16-mixed" if torch.cpu._is_avx512_bf16_supported() else "32-true"  # emulated, it is slower


def fit(network: nn.Module, recipe: Recipe, phase: Phase, material: Material, folder: Path, hardware: Hardware) -> None:
    """Train `network` in place."""
    logging.getLogger("lightning.pytorch").setLevel(logging.ERROR)
    logging.getLogger("lightning.fabric").setLevel(logging.ERROR)
    torch.set_num_threads(hardware.cores)
    checkpoint = folder / f"{phase.name}.ckpt"
    seed = recipe.seed + zlib.crc32(phase.name.encode())
    learner = Learner(network, phase, material, seed, workers=hardware.cores - 1 if hardware.on_cuda else 0)
    if checkpoint.exists():
        saved = torch.load(checkpoint, map_location="cpu", mmap=True)
        if saved["spent"]["progress"] >= 1:
            learner.load_state_dict(saved["state_dict"])
            return
        del saved  # the file is about to be replaced
    trainer = Trainer(
        accelerator="cuda" if hardware.on_cuda else "cpu",
        devices=hardware.processes,
        strategy=DDPStrategy(find_unused_parameters=True, gradient_as_bucket_view=True)
        if hardware.processes > 1
        else "auto",
        precision=hardware.precision,
        max_epochs=-1,
        val_check_interval=ENDLESS // hardware.processes // 2,
        check_val_every_n_epoch=None,
        limit_val_batches=None if material.validation else 0,
        num_sanity_val_steps=0,
        logger=TensorBoardLogger(folder, name="", version="tensorboard", default_hp_metric=False),
        log_every_n_steps=10,
        callbacks=[Pace(checkpoint, recipe.checks)],
        enable_checkpointing=False,
        enable_progress_bar=False,
        enable_model_summary=False,
        use_distributed_sampler=False,
    )
    plain = hardware.precision == "32-true"  # a CPU without bfloat16
    with warnings.catch_warnings(), faster_convolutions(network) if plain else nullcontext():
        warnings.filterwarnings("ignore", module="lightning")  # advice on settings that recipes do not expose
        trainer.fit(learner, ckpt_path=checkpoint if checkpoint.exists() else None, weights_only=True)
