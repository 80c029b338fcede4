import os
import shutil
import socket
import subprocess
import time

import numpy as np
import psutil
import pytest
from samples import COMMAND, EXAMPLE, files, photo_folder, standout

from standout import SegmentBatch
from standout.jobs.cluster import LOCAL_SETTINGS, private_cluster


@pytest.fixture(scope="module")
def cluster():
    """Two nodes on loopback, with one core each."""
    os.environ.update(LOCAL_SETTINGS)
    from ray.cluster_utils import Cluster

    node = {"num_cpus": 1, "object_store_memory": 200_000_000}
    with private_cluster():
        cluster = Cluster(initialize_head=True, head_node_args=node | {"include_dashboard": False})
    cluster.add_node(**node)
    yield cluster
    cluster.shutdown()


def workers():
    found = []
    for process in psutil.Process().children(recursive=True):
        try:
            found += [process] * ("MapWorker" in " ".join(process.cmdline()))
        except psutil.Error:
            continue
    return found


def test_a_killed_worker_loses_no_photo(cluster, tmp_path):
    photo_folder(tmp_path / "in", 120)
    standout("cut", "in", "-m", "fast", cwd=tmp_path)
    command = [*COMMAND, "cut", "in", "-m", "fast", "-o", "out", "--ray", cluster.address]
    with subprocess.Popen(command, cwd=tmp_path) as process:
        while len(list(tmp_path.glob("out/*.png"))) < 5 and process.poll() is None:
            time.sleep(0.01)
        running = workers()
        max(running, key=lambda worker: worker.num_threads()).kill()
        assert len(list(tmp_path.glob("out/*.png"))) < 120
    assert process.returncode == 0
    assert files(tmp_path / "out") == files(tmp_path / "in.cut")


def test_the_callable_fits_a_users_own_pipeline(cluster, fast):
    import ray

    with ray.init(cluster.address):
        photos = ray.data.from_items([{"bytes": EXAMPLE.read_bytes()}, {"bytes": b"text"}], override_num_blocks=1)
        arguments = {"column": "bytes", "model": "fast"}
        good, bad = photos.map_batches(SegmentBatch, fn_constructor_kwargs=arguments, batch_size=2).take_all()
    assert np.array_equal(good["mask"], fast.segment(EXAMPLE).mask)
    assert (good["found"], bad["found"]) == (True, False)
    assert "not a photo" in bad["error"]


@pytest.fixture
def store(tmp_path, monkeypatch):
    """MinIO on loopback."""
    if not shutil.which("minio"):
        pytest.skip("needs the minio server on PATH")
    with socket.create_server(("127.0.0.1", 0)) as probe:
        address = probe.getsockname()
    url = "http://{}:{}".format(*address)
    settings = {"AWS_ACCESS_KEY_ID": "standout", "AWS_SECRET_ACCESS_KEY": "standout-test", "AWS_ENDPOINT_URL": url}
    settings |= {"MINIO_ROOT_USER": "standout", "MINIO_ROOT_PASSWORD": "standout-test"}
    settings |= {"AWS_EC2_METADATA_DISABLED": "true", "MINIO_UPDATE": "off", "MINIO_BROWSER": "off"}
    for name, value in settings.items():
        monkeypatch.setenv(name, value)
    command = [
        "minio",
        "server",
        tmp_path / "store",
        "--address",
        url[7:],
        "--quiet",
        "--certs-dir",
        tmp_path / "certs",
    ]
    with subprocess.Popen(command) as server:
        try:
            import s3fs

            system = s3fs.S3FileSystem(use_listings_cache=False, skip_instance_cache=True)
            for _ in range(300):
                try:
                    socket.create_connection(address).close()
                    system.mkdir("photos")
                    break
                except OSError:
                    time.sleep(0.1)
            yield system
        finally:
            server.kill()


def test_wrong_credentials_get_one_line(store, monkeypatch):
    monkeypatch.setenv("AWS_SECRET_ACCESS_KEY", "wrong")
    assert len(standout("cut", "s3://photos/in", status=2).message.splitlines()) == 1


def test_an_object_store_gives_the_same_bytes_locally_and_on_ray(store, tmp_path):
    photo_folder(tmp_path / "in" / "a b#1", 3)
    standout("cut", tmp_path / "in", "-m", "fast")
    store.put(str(tmp_path / "in"), "photos/in", recursive=True)
    on_ray = standout("cut", "s3://photos/in", "-m", "fast", "-o", "s3://photos/out", "--ray", "local")
    assert "3 written" in on_ray.message.splitlines()  # Ray may add a line of its own
    assert {name: store.cat(f"photos/out/{name}") for name in files(tmp_path / "in.cut")} == files(tmp_path / "in.cut")
    assert standout("cut", "s3://photos/in/", "-m", "fast", "-o", "s3://photos/out").message == "3 already done\n"
    standout("cut", "s3://photos/in", "-m", "fast", "-o", tmp_path / "back")
    assert files(tmp_path / "back") == files(tmp_path / "in.cut")
