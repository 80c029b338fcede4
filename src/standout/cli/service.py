"""serve and models."""

import json as json_format
from typing import Annotated

from typer import Argument, Option

from standout import limits
from standout.cli import flags


def serve(
    host: Annotated[str, Option(help="Any address but loopback needs an API key.")] = "127.0.0.1",
    port: Annotated[int, Option(min=0, max=65535)] = 8000,
    api_key: Annotated[str | None, Option(envvar="STANDOUT_API_KEY", help="Require this key of every request.")] = None,
    max_megabytes: Annotated[float, Option(min=0.001, help="Refuse larger requests.")] = limits.UPLOAD_MEGABYTES,
    queue: Annotated[int, Option(min=0, help="Requests that may wait for a core.")] = limits.QUEUE,
    model: flags.Model = "balanced",
    device: flags.Device = "cpu",
    threads: flags.Threads = None,
    max_megapixels: flags.MaxMegapixels = limits.UPLOAD_MEGAPIXELS,
) -> None:
    """Serve cut, mask and crop over HTTP, with a page to try them on."""
    from standout.server.app import serve
    from standout.server.settings import Settings

    serve(Settings(host, port, api_key, model, device, threads, max_megabytes, max_megapixels, queue))


def models(
    files: Annotated[list[str] | None, Argument(help="Model files to describe, in place of the built-in ones.")] = None,
    json: Annotated[bool, Option("--json", help="Print each whole manifest.")] = False,
) -> None:
    """List the models, each with its training data and licence."""
    from standout.inference.model_file import BUILT_IN, open_model

    opened = {name: open_model(name) for name in files or BUILT_IN}
    if json:
        print(json_format.dumps({name: model.manifest for name, model in opened.items()}, indent=1))
        return
    for name, model in opened.items():
        manifest, preset = model.manifest, model.preset
        data = ", ".join(f"{entry['name']} ({entry['photos']:,} photos)" for entry in manifest["data"])
        print(f"{name}: {model.path.stat().st_size / 1e6:.1f} MB, {preset.size} pixels, patches {preset.patches}")
        print(f"  trunk    {manifest['options']['trunk']}\n  data     {data}\n  licence  {manifest['licence']}")
