"""The note in each output that says what it was made from, so that a rerun knows what is done.

It travels inside the file, so it appears with the file or not at all, in an object store too.
"""

import json
import os
import re
from dataclasses import dataclass
from pathlib import Path
from typing import Any

_REACH = 1 << 17  # every format that is written keeps metadata this near one of its ends
_OPEN = (
    '<x:xmpmeta xmlns:x="adobe:ns:meta/"><rdf:RDF xmlns:rdf="http://www.w3.org/1999/02/22-rdf-syntax-ns#">'
    '<rdf:Description xmlns:standout="urn:standout:1"><standout:result>'
)
_CLOSE = "</standout:result></rdf:Description></rdf:RDF></x:xmpmeta>"
# An editor writes XMP anew or drops it, so a result that someone has worked on no longer counts as ours to replace.
_PATTERN = re.compile(f"{re.escape(_OPEN)}([0-9a-f]+) ({{[^<]*}}){re.escape(_CLOSE)}".encode())


@dataclass(frozen=True)
class Stamp:
    key: str  # a hash of the input, the model and the options
    facts: dict[str, Any]

    def xmp(self) -> bytes:
        return f"{_OPEN}{self.key} {json.dumps(self.facts)}{_CLOSE}".encode()


def read_stamp(path: Path) -> Stamp | None:
    with path.open("rb") as file:
        match = _PATTERN.search(file.read(_REACH))
        if not match:
            file.seek(max(0, file.seek(0, os.SEEK_END) - _REACH))
            match = _PATTERN.search(file.read())
    return Stamp(match[1].decode(), json.loads(match[2])) if match else None
