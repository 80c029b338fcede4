import json
import socket
import time
from concurrent.futures import ThreadPoolExecutor

import httpx
import numpy as np
import pytest
from PIL import Image
from samples import EXAMPLE, decoded, encoded, portrait, standout

PHOTO = encoded(portrait())


def post(address, route="cut", photo=PHOTO, files=None, headers=None, **data):
    return httpx.post(
        f"{address}/v1/{route}", files={"file": photo, **(files or {})}, data=data, headers=headers, timeout=60
    )


def test_the_routes_give_what_python_gives(address, fast):
    subject, answer = fast.segment(PHOTO), post(address)
    assert answer.headers["content-type"] == "image/png"
    assert json.loads(answer.headers["x-standout-box"]) == list(subject.box)
    assert np.array_equal(decoded(answer.content), subject.cutout())
    assert np.array_equal(decoded(post(address, "mask").content), subject.mask)
    assert np.array_equal(decoded(post(address, "crop?aspect=1:1").content), subject.crop(1))
    assert post(address, format="json").json() == subject.facts()


def test_a_background_photo_is_an_upload(address):
    answer = post(
        address, files={"background": encoded(Image.new("RGB", (9, 9), "blue"))}, canvas="90x60", format="tiff"
    )
    assert (decoded(answer.content).size, decoded(answer.content).getpixel((0, 0))) == ((90, 60), (0, 0, 255))


@pytest.mark.parametrize(
    ("arguments", "status", "cause"),
    [
        ({"photo": b"hello"}, 400, "not a photo"),
        ({"photo": PHOTO[:2000]}, 400, "truncated"),
        ({"photo": bytes(2_100_000)}, 413, "2 MB"),
        ({"photo": encoded(Image.new("L", (1200, 1000)))}, 413, "megapixels"),
        ({"photo": encoded(Image.new("RGB", (60, 60), "grey"))}, 422, "no subject"),
        ({"background": str(EXAMPLE)}, 422, "background"),
        ({"model": str(EXAMPLE)}, 422, "model"),
        ({"canvas": "5000x5000"}, 422, "limit"),
        ({"trim": "1", "margin": "9999px"}, 413, "megapixels"),
        ({"patches": "9"}, 422, "0 to 4"),
        ({"colour": "red"}, 422, "no such option"),
        ({"route": "crop"}, 422, "aspect"),
        ({"headers": {"Origin": "http://elsewhere.example"}}, 403, "other sites"),
        ({"headers": {"Host": "elsewhere.example"}}, 403, "localhost"),
    ],
)
def test_a_bad_request_gets_its_status_and_cause(address, arguments, status, cause):
    answer = post(address, **arguments)
    assert (answer.status_code, cause in answer.json()["detail"]) == (status, True)


def test_a_path_in_place_of_an_upload_is_not_opened(address):
    assert httpx.post(f"{address}/v1/cut", data={"file": str(EXAMPLE)}).status_code == 422


def test_an_upload_with_no_stated_length_is_limited_too(address):
    start = b'--b\r\nContent-Disposition: form-data; name="file"; filename="a"\r\n\r\n'
    headers = {"Content-Type": "multipart/form-data; boundary=b"}
    assert httpx.post(f"{address}/v1/cut", content=iter([start, bytes(2_100_000)]), headers=headers).status_code == 413


def test_each_of_many_clients_gets_its_own_answer(address):
    with ThreadPoolExecutor(16) as pool:
        answers = pool.map(lambda width: post(address, "mask", encoded(portrait((width, 64)))), range(64, 96))
    assert [decoded(answer.content).width for answer in answers] == list(range(64, 96))


def test_metrics_and_openapi_describe_the_service(address):
    post(address, "mask")
    assert 'standout_requests_total{route="mask",status="200"}' in httpx.get(f"{address}/metrics").text
    body = httpx.get(f"{address}/openapi.json").json()["paths"]["/v1/crop"]["post"]["requestBody"]
    assert body["content"]["multipart/form-data"]["schema"]["required"] == ["file", "aspect"]


def test_listening_elsewhere_needs_a_key():
    assert "STANDOUT_API_KEY" in standout("serve", "--host", "0.0.0.0", status=2).message


def test_a_key_is_required_once_set(serving):
    with serving("--api-key", "sesame") as (address, _):
        keys = [{}, {"Authorization": "Bearer wrong"}, {"Authorization": "Bearer sesame"}, {"X-API-Key": "sesame"}]
        assert [post(address, headers=headers).status_code for headers in keys] == [401, 401, 200, 200]
        assert [httpx.get(f"{address}/{path}").status_code for path in ("healthz", "metrics")] == [200, 401]


def test_a_full_queue_says_so_and_a_shutdown_finishes_what_is_in_flight(serving):
    with serving("--threads", "1", "--queue", "0") as (address, process):
        request = httpx.Request("POST", address, files={"file": PHOTO})
        headers = "".join(f"{name}: {value}\r\n" for name, value in request.headers.items())
        with socket.create_connection((request.url.host, request.url.port), timeout=60) as slow:
            slow.sendall(f"POST /v1/cut HTTP/1.1\r\n{headers}\r\n".encode())
            while "in_flight 1" not in httpx.get(f"{address}/metrics").text:
                time.sleep(0.01)
            refused = post(address)
            assert (refused.status_code, refused.headers["retry-after"]) == (503, "1")
            assert httpx.get(f"{address}/healthz").status_code == 200
            process.terminate()
            time.sleep(0.3)
            slow.sendall(request.read())
            assert slow.makefile("rb").read().startswith(b"HTTP/1.1 200")
