"""The `standout` command."""

import atexit
import gc
import os
import sys
import warnings
from typing import Annotated

import typer

from standout import __version__
from standout.cli import pictures, research, service
from standout.cli.terminal import say
from standout.errors import OptionError, StandoutError

EXTRAS = {
    "train": "torch torchvision timm lightning onnx onnx_ir onnxscript tensorboard pydantic",
    "eval": "matplotlib",
    "video": "av",
    "serve": "fastapi uvicorn starlette prometheus_client python_multipart",
    "ray": "ray",
}

app = typer.Typer(add_completion=False, no_args_is_help=True, pretty_exceptions_enable=False)
for command in (
    pictures.cut,
    pictures.mask,
    pictures.crop,
    pictures.explain,
    research.train,
    service.serve,
    service.models,
):
    app.command()(command)
app.command("eval")(research.evaluate)


def _version(asked: bool) -> None:
    if asked:
        print(f"standout {__version__}")
        raise typer.Exit


@app.callback()
def standout(
    version: Annotated[bool, typer.Option("--version", callback=_version, help="Print the version.")] = False,
) -> None:
    """Find the subject of a photo or a video: a cutout, a mask or a crop."""


def main() -> None:
    """Exit status: 0 all done, 1 some input failed, 2 a wrong call."""
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")  # NumPy and OpenCV would each start a pool that nothing uses
    os.environ.setdefault("TORCH_CPP_LOG_LEVEL", "ERROR")  # DDP advises on a flag that recipes do not expose
    warnings.filterwarnings("ignore", module="PIL")  # a damaged file gets one line, from us
    gc.set_threshold(100_000)  # at the default, imports spend a tenth of a short command searching for cycles
    atexit.register(gc.freeze)  # searching the libraries for cycles on the way out takes about 50 ms
    try:
        app(prog_name="standout")
    except StandoutError as error:
        say(f"standout: {error}")
        sys.exit(2 if isinstance(error, OptionError) else 1)
    except OSError as error:
        say(f"standout: {error.filename}: {error.strerror}" if error.filename else f"standout: {error}")
        sys.exit(1)
    except ModuleNotFoundError as error:
        missing = (error.name or "").partition(".")[0]
        extras = [extra for extra, modules in EXTRAS.items() if missing in modules.split()]
        if not extras:
            raise
        say(
            f"standout: this needs {missing}; install standout with its {extras[0]} extra: pip install '.[{extras[0]}]'"
        )
        sys.exit(2)
