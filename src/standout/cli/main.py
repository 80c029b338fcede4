"""The `standout` command."""

import atexit
import gc
import os
import sys
import warnings

import click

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

COMMANDS = [
    pictures.cut,
    pictures.mask,
    pictures.crop,
    pictures.explain,
    research.evaluate,
    research.train,
    service.serve,
    service.models,
]


@click.group(commands=COMMANDS, context_settings={"show_default": True, "max_content_width": 120})
@click.version_option(__version__, message="standout %(version)s")
def standout() -> None:
    """Find the subject of a photo or a video: a cutout, a mask or a crop."""


def main() -> None:
    """Exit status: 0 all done, 1 some input failed, 2 a wrong call, 130 interrupted."""
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")  # NumPy and OpenCV would each start a pool that nothing uses
    os.environ.setdefault("TORCH_CPP_LOG_LEVEL", "ERROR")  # DDP advises on a flag that recipes do not expose
    warnings.filterwarnings("ignore", module="PIL")  # a damaged file gets one line, from us
    gc.set_threshold(100_000)  # at the default, imports spend a tenth of a short command searching for cycles
    atexit.register(gc.freeze)  # searching the libraries for cycles on the way out takes about 50 ms
    try:
        standout(prog_name="standout", standalone_mode=False)
    except click.ClickException as error:
        error.show()
        sys.exit(error.exit_code)
    except click.Abort:
        sys.exit(130)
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
