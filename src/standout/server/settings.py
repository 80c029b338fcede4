"""How the service is set up."""

import ipaddress
from dataclasses import dataclass, field

from standout import limits
from standout.errors import OptionError


def is_loopback(host: str) -> bool:
    try:
        return ipaddress.ip_address(host).is_loopback
    except ValueError:
        return host.lower() == "localhost"


@dataclass(frozen=True)
class Settings:
    host: str = "127.0.0.1"
    port: int = 8000
    api_key: str | None = field(default=None, repr=False)
    model: str = "balanced"  # for requests that name none
    device: str = "cpu"
    threads: int | None = None
    max_megabytes: float = limits.UPLOAD_MEGABYTES
    max_megapixels: float = limits.UPLOAD_MEGAPIXELS
    queue: int = limits.QUEUE

    def __post_init__(self) -> None:
        if not self.api_key and not is_loopback(self.host):
            raise OptionError(f"listening on {self.host!r} opens the service to others; set STANDOUT_API_KEY first")
