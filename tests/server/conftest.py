import re
import subprocess
import time
from contextlib import contextmanager

import pytest
from samples import COMMAND


@pytest.fixture(scope="session")
def serving(tmp_path_factory):
    @contextmanager
    def serving(*arguments):
        """`standout serve` on a free loopback port. Yields its address and its process."""
        log = tmp_path_factory.mktemp("serve") / "log"
        command = [*COMMAND, "serve", "--port", "0", "--model", "fast", *arguments]
        with log.open("w") as file, subprocess.Popen(command, stdout=file, stderr=file) as process:
            try:
                while not (address := re.search(r"http://127\.0\.0\.1:\d+", log.read_text())):
                    assert process.poll() is None, log.read_text()
                    time.sleep(0.05)
                yield address[0], process
            finally:
                process.terminate()
        assert "Traceback" not in log.read_text()

    return serving


@pytest.fixture(scope="session")
def address(serving):
    with serving("--max-megabytes", "2", "--max-megapixels", "1") as (address, _):
        yield address
