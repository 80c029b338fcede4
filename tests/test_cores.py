import itertools
import time

import pytest

from standout.cores import in_order, usable_cores


@pytest.mark.parametrize(
    "files", [{"cpu.max": "50000 100000\n"}, {"cpu/cpu.cfs_quota_us": "100000\n", "cpu/cpu.cfs_period_us": "100000\n"}]
)
def test_a_containers_quota_limits_the_cores(tmp_path, files):
    (tmp_path / "cpu").mkdir()
    for name, text in files.items():
        (tmp_path / name).write_text(text)
    assert usable_cores(tmp_path) == 1


def test_no_quota_leaves_every_core(tmp_path):
    everything = usable_cores(tmp_path)
    (tmp_path / "cpu.max").write_text("max 100000\n")
    assert usable_cores(tmp_path) == everything


def test_results_keep_their_order_and_are_read_only_a_little_ahead():
    counter = itertools.count()
    results = in_order(lambda number: time.sleep(0.01 * (number % 2 == 0)) or number, counter, 2)
    assert list(itertools.islice(results, 10)) == list(range(10))
    assert next(counter) <= 15
