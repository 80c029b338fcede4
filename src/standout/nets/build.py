"""Networks by name."""

import logging
from typing import Any

import pydantic

from standout.errors import OptionError
from standout.nets.network import Network
from standout.nets.product import Product, ProductConfig
from standout.nets.ram import RAM, RAMConfig
from standout.nets.srm import FCN, SRM, FCNConfig, SRMConfig

NETWORKS: dict[str, tuple[Any, Any]] = {
    "product": (Product, ProductConfig),
    "srm": (SRM, SRMConfig),
    "fcn": (FCN, FCNConfig),
    "ram": (RAM, RAMConfig),
}


def full_options(name: str, options: dict[str, Any]) -> dict[str, Any]:
    """`options`, checked, with every default filled in: a model file must not depend on a later release's defaults."""
    adapter = pydantic.TypeAdapter(NETWORKS[name][1])
    try:
        return adapter.dump_python(adapter.validate_python(options, extra="forbid"))
    except pydantic.ValidationError as error:
        fault = error.errors()[0]
        raise OptionError(f"{'.'.join(map(str, ('options', *fault['loc'])))}: {fault['msg']}") from None


def build_network(name: str, options: dict[str, Any], pretrained: bool = False) -> Network:
    network, config = NETWORKS[name]
    logging.getLogger("timm").setLevel(logging.ERROR)  # it warns of the classifier that no trunk here keeps
    try:
        return network(config(**full_options(name, options)), pretrained)
    except (RuntimeError, OSError) as error:
        raise OptionError(f"cannot build or download the trunk: {str(error).splitlines()[0]}") from None
