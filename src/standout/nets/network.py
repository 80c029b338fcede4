"""What training and export ask of every network."""

from torch import Tensor, nn

Values = dict[str, Tensor]


class Network(nn.Module):
    """`forward` takes RGB in 0..1 and returns its logits as a list, coarse to fine.

    A model file holds one graph for each method that `graphs` names. Each takes and returns tensors by name.
    """

    patches_from_input = False  # crop patches from the resized input, where the product crops from the photo

    def graphs(self) -> tuple[str, ...]:
        return ("look",)

    def look(self, values: Values) -> Values:
        """One pass over `photo`."""
        return numbered(self(values["photo"]))

    def bake(self) -> None:
        """Replace what is computed from weights alone by its result. The network cannot be trained afterwards."""


def numbered(stages: list[Tensor]) -> Values:
    return {f"stage_{number}": logits for number, logits in enumerate(stages, 1)}
