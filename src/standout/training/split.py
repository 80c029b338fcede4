"""The photos that are held out for validation."""

import hashlib
from collections.abc import Collection

from standout.evaluation.pairs import Pair


def split(pairs: list[Pair], validation: int, exclude: Collection[str] = ()) -> tuple[list[Pair], list[Pair]]:
    """Training and validation pairs. The split follows content, so copies of a photo stay on one side."""
    kept = [pair for pair in pairs if pair.name not in exclude]
    digests = [hashlib.sha256((pair.photo or pair.mask).read_bytes()).digest() for pair in kept]
    distinct = sorted(set(digests))
    held = set(distinct[: min(validation, len(distinct) // 10)])
    return (
        [pair for pair, digest in zip(kept, digests, strict=True) if digest not in held],
        [pair for pair, digest in zip(kept, digests, strict=True) if digest in held],
    )
