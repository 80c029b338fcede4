"""Messages and progress, on standard error."""

import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any

Advance = Callable[..., None]


def say(message: str) -> None:
    """One line. A file's name cannot break it, or steer the terminal."""
    print(
        "".join(letter if letter.isprintable() else repr(letter)[1:-1] for letter in message),
        file=sys.stderr,
        flush=True,
    )


@contextmanager
def progress(total: int | None, unit: str, wanted: bool = True) -> Iterator[Advance]:
    """A bar with the rate and the time left, on a terminal. Call what it yields with nothing, or with (done, total)."""
    if not wanted or not sys.stderr.isatty():
        yield lambda *_: None
        return
    from rich import progress as bars
    from rich.console import Console

    class Rate(bars.ProgressColumn):
        def render(self, task: Any) -> str:
            return f"{task.speed or 0:.1f} {unit}/s"

    columns = bars.BarColumn(), bars.MofNCompleteColumn(), Rate(), bars.TimeRemainingColumn(), "left"
    with bars.Progress(
        *columns, console=Console(stderr=True), transient=True, redirect_stdout=sys.stdout.isatty()
    ) as bar:
        task = bar.add_task("", total=total)
        yield lambda *counts: bar.update(task, completed=counts[0], total=counts[1]) if counts else bar.advance(task)
