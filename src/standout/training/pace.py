"""What happens between steps: the progress bar, validation, checkpoints and the end of the budget."""

import time
from pathlib import Path
from typing import Any

from lightning import Callback, LightningModule, Trainer
from rich.console import Console
from rich.progress import Progress, TextColumn

from standout.training.learner import ENDLESS, Learner

CHECKPOINT_SECONDS = 120


class Pace(Callback):
    def __init__(self, checkpoint: Path, checks: int) -> None:
        self.checkpoint = checkpoint
        self.checks = checks
        self.saved = time.monotonic()
        self.loss: float | None = None

    def on_train_start(self, trainer: Trainer, learner: LightningModule) -> None:
        assert isinstance(learner, Learner)
        console = Console(stderr=True, quiet=not trainer.is_global_zero, markup=False, highlight=False)
        columns = *Progress.get_default_columns(), TextColumn("{task.fields[status]}")
        self.bar = Progress(*columns, console=console, disable=not console.is_terminal, speed_estimate_period=300)
        self.line = self.bar.add_task(learner.phase.name, total=1, completed=learner.spent["progress"], status="")  # type: ignore[arg-type]
        self.bar.start()

    def on_train_batch_end(
        self, trainer: Trainer, learner: LightningModule, outputs: Any, batch: Any, index: int
    ) -> None:
        assert isinstance(learner, Learner)
        before, progress = learner.spent["progress"], learner.tick()
        loss = float(outputs["loss"])
        self.loss = loss if self.loss is None else 0.98 * self.loss + 0.02 * loss
        self.status = f"step {trainer.global_step}, loss {self.loss:.4f}"
        self.bar.update(self.line, completed=progress, status=self.status)
        # Lightning can only validate at a fixed interval, and a budget in minutes has no known length.
        check = int(progress * self.checks) > int(before * self.checks)
        trainer.val_check_batch = 1 if check else ENDLESS
        trainer.should_stop = progress >= 1
        if trainer.strategy.broadcast(check or time.monotonic() - self.saved > CHECKPOINT_SECONDS):
            trainer.save_checkpoint(self.checkpoint, weights_only=False)
            self.saved = time.monotonic()
            if self.bar.disable:
                self.bar.console.print(f"{learner.phase.name} {progress:.0%}: {self.status}")

    def on_validation_end(self, trainer: Trainer, learner: LightningModule) -> None:
        assert isinstance(learner, Learner)
        mae, iou = (trainer.callback_metrics[f"{learner.phase.name}/val_{key}"] for key in ("mae", "iou"))
        self.bar.console.print(
            f"{learner.phase.name} {learner.spent['progress']:.0%}: validation MAE {mae:.4f}, IoU {iou:.4f}"
        )

    def teardown(self, trainer: Trainer, learner: LightningModule, stage: str) -> None:
        if hasattr(self, "bar"):
            self.bar.stop()
