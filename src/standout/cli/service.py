"""serve and models."""

import json as json_format
from typing import Any

from click import FloatRange, IntRange, argument, command, option

from standout import limits
from standout.cli import flags


@command()
@option("--host", default="127.0.0.1", help="Any address but loopback needs an API key.")
@option("--port", type=IntRange(0, 65535), default=8000, metavar="N")
@option("--api-key", envvar="STANDOUT_API_KEY", show_envvar=True, help="Require this key of every request.")
@option("--max-megabytes", type=FloatRange(0.001), default=limits.UPLOAD_MEGABYTES, help="Refuse larger requests.")
@option("--queue", type=IntRange(0), default=limits.QUEUE, metavar="N", help="Requests that may wait for a core.")
@flags.together(flags.model, flags.device, flags.threads, flags.max_megapixels(limits.UPLOAD_MEGAPIXELS))
def serve(**settings: Any) -> None:
    """Serve cut, mask and crop over HTTP, with a page to try them on."""
    from standout.server.app import serve
    from standout.server.settings import Settings

    serve(Settings(**settings))


@command(epilog="FILES are model files to describe, in place of the built-in ones.")
@argument("files", nargs=-1)
@option("--json", is_flag=True, help="Print each whole manifest.")
def models(files: tuple[str, ...], json: bool) -> None:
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
