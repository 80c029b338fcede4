"""From a model file back to PyTorch."""

import torch

from standout.errors import OptionError
from standout.inference.model_file import ModelFile
from standout.nets.build import build_network
from standout.nets.network import Network
from standout.training.weights import read_weights


def load_weights(network: Network, model: ModelFile, prefix: str = "") -> None:
    """Give `network` the model's weights that start with `prefix`. Parts that the model lacks stay as they are."""
    if model.manifest["options"].get("fold"):
        raise OptionError(f"{model.path}: its heads are folded, so it can neither be trained nor teach; use another")
    own = network.state_dict()
    weights = {name: value for name, value in read_weights(model).items() if name in own and name.startswith(prefix)}
    unfit = [name for name, value in weights.items() if value.shape != own[name].shape]
    if unfit or not weights:
        raise OptionError(
            f"{model.path}: {unfit[0] if unfit else prefix} does not fit the recipe's network; check its options"
        )
    network.load_state_dict({name: torch.from_numpy(value) for name, value in weights.items()}, strict=False)


def restored(model: ModelFile) -> Network:
    """The model's network, frozen."""
    network = build_network(model.manifest["network"], model.manifest["options"])
    load_weights(network, model)
    return network.eval().requires_grad_(False)
