"""What Prometheus reads."""

import time
from typing import get_args

from prometheus_client import CollectorRegistry, Counter, Gauge, Histogram, ProcessCollector
from starlette.types import Message, Send

from standout.subject.options import Kind


class Metrics:
    def __init__(self) -> None:
        self.registry = registry = CollectorRegistry()
        ProcessCollector(registry=registry)
        self.requests = Counter("standout_requests", "Requests answered", ["route", "status"], registry=registry)
        self.seconds = Histogram("standout_request_seconds", "Time to the answer", ["route"], registry=registry)
        self.in_flight = Gauge("standout_requests_in_flight", "Requests running or waiting", registry=registry)

    def counting(self, path: str, send: Send) -> Send:
        """`send`, which also counts the answer."""
        route = path.removeprefix("/v1/")
        route = route if route in get_args(Kind) else "other"  # a client must not be able to make up labels
        started = time.monotonic()

        async def counted(message: Message) -> None:
            if message["type"] == "http.response.start":
                self.requests.labels(route, message["status"]).inc()
                self.seconds.labels(route).observe(time.monotonic() - started)
            await send(message)

        return counted
