"""The product's network: SRM's stages, then RAM's patches, then the edge."""

from dataclasses import dataclass

from torch import Tensor

from standout.nets.attention import Attention
from standout.nets.edge import EdgeStage
from standout.nets.judge import Clues, clues_in
from standout.nets.network import Network, Values, numbered
from standout.nets.stagewise import Stagewise
from standout.nets.trunks import ConvolutionalTrunk, TransformerTrunk


@dataclass(frozen=True)
class ProductConfig:
    trunk: str = "vit_small_patch14_dinov2.lvd142m"
    detail: str = "mobilenetv4_conv_small.e2400_r224_in1k"  # beside a transformer; "" for a convolutional trunk
    widths: tuple[int, ...] = (128, 64, 32, 16)  # of the coarse stage and each refinement stage
    attention: bool = False
    edge_widths: tuple[int, ...] = ()  # four widths, or none for no edge stage
    fine_edge_widths: tuple[int, ...] = ()  # the same, of a smaller network for its finer levels

    def __post_init__(self) -> None:
        if not 2 <= len(self.widths) <= 4 or {len(self.edge_widths), len(self.fine_edge_widths)} - {0, 4}:
            raise ValueError("widths takes 2 to 4 numbers, and edge_widths and fine_edge_widths 4 or none")


class Product(Network):
    def __init__(self, config: ProductConfig, pretrained: bool) -> None:
        super().__init__()
        trunk = (
            TransformerTrunk(config.trunk, config.detail, pretrained)
            if config.detail
            else ConvolutionalTrunk(config.trunk, pretrained)
        )
        self.stagewise = Stagewise(trunk, config.widths)
        self.config = config
        if config.attention:
            self.attention = Attention(trunk.context_channels, *config.widths[:2])
        if config.edge_widths:
            self.edge = EdgeStage(config.edge_widths)
        if config.fine_edge_widths:
            self.fine_edge = EdgeStage(config.fine_edge_widths)

    def forward(self, images: Tensor) -> list[Tensor]:
        return self.stagewise(images).logits

    def graphs(self) -> tuple[str, ...]:
        parts = {
            "look": "stagewise",
            "attend": "attention",
            "step": "attention",
            "refine": "edge",
            "polish": "fine_edge",
        }
        return tuple(graph for graph, part in parts.items() if hasattr(self, part))

    def look(self, values: Values) -> Values:
        seen = self.stagewise(values["photo"])
        return numbered(seen.logits) | {"summary": seen.summary, "context": seen.context, "features": seen.features}

    def attend(self, values: Values) -> Values:
        """After the first pass: the patches' boxes, the GRU's first state, and the judge's two logits."""
        features, logits = values["features"], self.last_stage(values)
        quality, presence = self.attention.judge(self.clues(values))
        boxes, state = self.attention.proposer(features, logits), self.attention.merger.start(features)
        return {"boxes": boxes, "state": state, "quality": quality, "presence": presence.amax(1)}

    def step(self, values: Values) -> Values:
        """Merge the pass over one `box` into `logits`, the map so far."""
        logits, state = self.attention.merger(
            values["logits"], values["state"], self.last_stage(values), values["features"], values["box"]
        )
        return {"next_logits": logits, "next_state": state}

    def refine(self, values: Values) -> Values:
        return {"alpha": self.edge(values["tile"], values["mask"], values["looseness"])}

    def polish(self, values: Values) -> Values:
        return {"fine_alpha": self.fine_edge(values["tile"], values["mask"], values["looseness"])}

    def clues(self, values: Values) -> Clues:
        return clues_in(values["summary"], values["context"], values["stage_1"], self.last_stage(values))

    def last_stage(self, values: Values) -> Tensor:
        return values[f"stage_{len(self.config.widths)}"]
