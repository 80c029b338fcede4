"""A job on Ray Data."""

import logging
import os
import pickle
import secrets
import tempfile
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import replace
from pathlib import Path
from typing import Any

import cv2

from standout.cores import usable_cores
from standout.errors import OptionError
from standout.jobs.job import Job, Result
from standout.jobs.plan import Task
from standout.jobs.storage import STDIO, is_url

MOST_PER_BLOCK = 32  # what a dying worker can leave to be looked at again
LOCAL_SETTINGS = {"RAY_USAGE_STATS_ENABLED": "0", "RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER": "0"}  # the second: loopback only


class Worker:
    def __init__(self, job: Job) -> None:
        cv2.setNumThreads(1)
        self.job = job

    def __call__(self, batch: dict[str, Any]) -> dict[str, Any]:
        results = []
        for block in batch["tasks"]:
            for task in pickle.loads(block):  # pickled, since a file's name need not be valid Unicode
                result = self.job.run(
                    task._replace(source=_absolute(task.source, batch), target=_absolute(task.target, batch))
                )
                results.append(replace(result, input=task.source, output=result.output and task.target))
        return {"results": [pickle.dumps(results)]}


def _absolute(place: str, batch: dict[str, Any]) -> str:
    return place if is_url(place) else os.path.join(os.fsdecode(batch["folder"][0]), place)


@contextmanager
def private_cluster() -> Iterator[dict[str, Any]]:
    """Arguments for starting a cluster that stays on this machine.

    Ray asks the clouds' metadata addresses which of them it is on, even with usage reports off, unless a cluster
    file in the home folder tells it. So it starts with a home folder that holds one; workers get the real one back.
    """
    home = os.path.expanduser("~")
    with tempfile.TemporaryDirectory() as folder:
        Path(folder, "ray_bootstrap_config.yaml").write_text("provider: {type: local}\n")
        os.environ["HOME"] = folder
        os.environ.setdefault("RAY_AUTH_TOKEN", secrets.token_hex())  # or Ray would keep its own in that folder
        try:
            yield {"include_dashboard": False, "runtime_env": {"env_vars": {"HOME": home}}}
        finally:
            os.environ["HOME"] = home


def run_on_ray(job: Job, tasks: Sequence[Task], address: str) -> Iterator[Result]:
    """Results in the order in which they finish. Paths must mean the same on every node."""
    if any(STDIO in (task.source, task.target) for task in tasks):
        raise OptionError("--ray works on files and URLs, not on standard input or output")
    if address == "local":  # Ray reads these as it is imported
        os.environ.update(LOCAL_SETTINGS)
    import ray

    with ExitStack() as stack:
        arguments = stack.enter_context(private_cluster()) | {"num_cpus": usable_cores()} if address == "local" else {}
        try:
            ray.init(address, logging_level=logging.ERROR, log_to_driver=False, **arguments)
        except (ConnectionError, ValueError) as error:
            raise OptionError(
                f"no Ray cluster at {address} ({str(error).splitlines()[0]}); --ray local starts one"
            ) from None
        try:
            yield from _results(ray, job, tasks)
        finally:
            ray.shutdown()


def _results(ray: Any, job: Job, tasks: Sequence[Task]) -> Iterator[Result]:
    if not tasks:
        return
    context = ray.data.DataContext.get_current()
    context.enable_progress_bars = context.print_on_execution_start = False
    logging.getLogger("ray.data").setLevel(logging.ERROR)
    cores = max(1, int(ray.cluster_resources().get("CPU", 1)))
    size = max(1, min(MOST_PER_BLOCK, len(tasks) // (4 * cores)))
    folder = os.fsencode(os.getcwd())
    rows = [
        {"tasks": pickle.dumps(tasks[start : start + size]), "folder": folder} for start in range(0, len(tasks), size)
    ]
    done = ray.data.from_items(rows, override_num_blocks=len(rows)).map_batches(
        Worker,
        fn_constructor_args=(job,),
        batch_size=1,
        compute=ray.data.ActorPoolStrategy(min_size=min(cores, len(rows)), max_size=len(rows)),
        num_cpus=1,
        num_gpus=0 if job.segmenter.device == "cpu" else 1,
    )
    for batch in done.iter_batches(batch_size=None):
        for block in batch["results"]:
            yield from pickle.loads(block)
