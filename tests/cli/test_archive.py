"""Safetensors against Python's own library, and downloads against a server on the loopback interface."""

import hashlib
import ssl
import subprocess
import threading
import time
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

import numpy as np
import pytest
import safetensors.numpy
import safetensors.torch
import torchvision
from blobs import write_blobs
from programs import PATIENCE

WEIGHTS = safetensors.numpy.save({"weight": np.arange(100_000, dtype=np.float32)})
PATH = "/maker/net/resolve/main/model.safetensors"
IMPATIENT = {"HF_HUB_DOWNLOAD_TIMEOUT": "1"}


@pytest.fixture
def archive(program_in, tmp_path):
    program = program_in(tmp_path, "archive_fixture")
    program.env = {name: value for name, value in program.env.items() if not name.lower().endswith("_proxy")}
    program.env |= {"HF_HOME": str(tmp_path / "hub"), "HF_TOKEN": "", "HF_HUB_DOWNLOAD_TIMEOUT": str(PATIENCE)}
    return program


class Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        self.server.requests.append(self.path)
        self.server.headers.append(self.headers)
        self.server.times.append(time.monotonic())
        answer = self.server.answers.pop(0) if len(self.server.answers) > 1 else self.server.answers[0]
        answer, headers = answer if isinstance(answer, tuple) else (answer, {})
        first = int(self.headers["Range"][6:-1]) if "Range" in self.headers and "rest" in str(answer) else 0
        status = answer if isinstance(answer, int) else 302 if answer == "redirect" else 206 if first else 200
        self.send_response(status)
        own = {"Location": "/blob"} if answer == "redirect" else {}
        if first:
            own["Content-Range"] = f"bytes {first}-{len(WEIGHTS) - 1}/{len(WEIGHTS)}"
        if answer in ("whole", "cut", "rest", "some of the rest", "stalls in the rest"):
            own["Content-Length"] = str(len(WEIGHTS) - first)
        for name, value in (own | headers).items():
            self.send_header(name, value)
        self.end_headers()
        bodies = {
            "whole": WEIGHTS,
            "altered": WEIGHTS[:-1] + b"?",
            "cut": WEIGHTS[:5000],
            "cut-unsized": WEIGHTS[:5000],
            "page": b"<html>Sign in</html>",
            "rest": WEIGHTS[first:],
            "some of the rest": WEIGHTS[first : first + 50_000],
            "stalls in the rest": WEIGHTS[first : first + 50],
        }
        self.wfile.write(bodies.get(answer, b""))
        if "stall" in str(answer):
            self.rfile.read()

    def log_message(self, *_):
        pass


@pytest.fixture
def serve():
    """Starts a server that gives these answers in turn, and then repeats the last."""
    servers = []

    def start(*answers, tls=None):
        server = ThreadingHTTPServer(("127.0.0.1", 0), Handler)
        if tls:
            server.socket = tls.wrap_socket(server.socket, server_side=True)
        server.answers, server.requests, server.headers, server.times = list(answers), [], [], []
        server.url = f"{'https' if tls else 'http'}://127.0.0.1:{server.server_port}"
        threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        servers.append(server)
        return server

    yield start
    for server in servers:
        server.shutdown()
        server.server_close()


def fetch(archive, server, *words, expect=0, **env):
    env = {"HF_ENDPOINT": server.url + "/", "HF_HUB_OFFLINE": "0"} | env
    return archive("fetch", "maker/net", "--json", *words, env=env, expect=expect)


def cached_files(archive):
    return [path for path in (archive.folder / "cache").rglob("*") if path.is_file() and path.suffix != ".incomplete"]


def test_files_pass_both_ways_between_us_and_python(archive, tmp_path):
    random = np.random.default_rng(0)
    tensors = {
        f"t.{dtype}": random.uniform(0, 99, (3, 5)).astype(dtype) for dtype in ("f2", "f4", "f8", "i8", "u1", "?")
    }
    tensors |= {"scalar": np.array(7, dtype="i8"), "empty": np.zeros((0, 4), "f4"), "large": random.random(400_000)}
    safetensors.numpy.save_file(tensors, tmp_path / "theirs", metadata={"classes": "猫"})
    assert archive.json("copy", "theirs", "ours")["verified"] is False
    assert archive.json("copy", "ours", "again")["verified"] is True
    with safetensors.safe_open(tmp_path / "ours", "numpy") as ours:
        assert ours.metadata()["classes"] == "猫"
        assert set(ours.keys()) == set(tensors)
        for name, tensor in tensors.items():
            np.testing.assert_array_equal(ours.get_tensor(name), tensor, strict=True)


def test_a_download_follows_redirects_and_happens_once(archive, serve):
    server = serve("redirect", "whole")
    first = fetch(archive, server).json
    assert Path(first["file"]).read_bytes() == WEIGHTS
    assert first["fractions"] == sorted(first["fractions"])
    assert first["fractions"].count(1) == 1
    assert fetch(archive, server).json["file"] == first["file"]
    assert fetch(archive, server, HF_HUB_OFFLINE="1").json["file"] == first["file"]
    assert server.requests == [PATH, "/blob"]


@pytest.mark.parametrize(
    ("answer", "cause", "requests"),
    [(404, "404", 1), (503, "503", 6), ("cut-unsized", "whole", 1), ("page", "safetensors", 1)],
)
def test_a_bad_answer_is_never_cached(archive, serve, answer, cause, requests):
    server = serve(answer)
    diagnostic = fetch(archive, server, expect=3).diagnostic("download-failed")
    assert cause in diagnostic["message"]
    assert "cache/weights/maker/net/model.safetensors" in diagnostic["help"]
    assert len(server.requests) == requests
    assert cached_files(archive) == []


def test_a_dropped_connection_is_tried_again(archive, serve):
    assert Path(fetch(archive, serve("cut", "whole")).json["file"]).read_bytes() == WEIGHTS


def test_a_download_goes_on_for_as_long_as_it_gains(archive, serve):
    archive.env |= IMPATIENT
    server = serve("stalls in the rest", *["some of the rest"] * 7, "rest")
    assert Path(fetch(archive, server).json["file"]).read_bytes() == WEIGHTS
    assert [one["Range"] for one in server.headers] == [None, *(f"bytes={50 + i * 50_000}-" for i in range(8))]


def test_the_next_command_goes_on_with_a_download(archive, serve):
    server = serve("cut", 404, "rest")
    fetch(archive, server, expect=3)
    assert Path(fetch(archive, server).json["file"]).read_bytes() == WEIGHTS
    assert server.headers[-1]["Range"] == "bytes=5000-"
    assert not list((archive.folder / "cache").rglob("*.incomplete"))


@pytest.mark.parametrize("header", [{"Retry-After": "1"}, {"RateLimit": '"resolvers";r=0;t=1'}])
def test_a_rate_limit_is_waited_out(archive, serve, header):
    server = serve((429, header), "whole")
    fetch(archive, server)
    assert server.times[1] - server.times[0] >= 1


def test_a_wait_of_hours_is_not_begun(archive, serve):
    refusal = fetch(archive, serve((429, {"Retry-After": "7200"})), expect=3).diagnostic("download-failed")
    assert "HF_TOKEN" in refusal["help"]


@pytest.mark.parametrize("place", ["variable", "file", "disabled"])
def test_the_token_goes_to_the_hub_alone(archive, serve, place):
    storage = serve("whole")
    hub = serve(("redirect", {"Location": storage.url + "/blob"}))
    (archive.folder / "hub").mkdir()
    (archive.folder / "hub/token").write_text("hf_secret\n" if place != "variable" else "hf_older")
    env = {"variable": {"HF_TOKEN": "hf_secret"}, "file": {}, "disabled": {"HF_HUB_DISABLE_IMPLICIT_TOKEN": "1"}}[place]
    fetch(archive, hub, **env)
    assert hub.headers[0]["Authorization"] == (None if place == "disabled" else "Bearer hf_secret")
    assert storage.headers[0]["Authorization"] is None


def test_a_file_must_have_the_hash_that_the_hub_announces(archive, serve):
    announcing = ("redirect", {"X-Linked-Etag": f'"{hashlib.sha256(WEIGHTS).hexdigest()}"'})
    assert "SHA-256" in fetch(archive, serve(announcing, "altered"), expect=3).stderr
    fetch(archive, serve(announcing, "whole"))


def test_a_pinned_file_is_found_in_its_commit_and_checked_on_each_use(archive, serve):
    def fetch_pinned(server, offline="0", expect=0):
        env = {"HF_ENDPOINT": server.url, "HF_HUB_OFFLINE": offline}
        return archive(
            "fetch-published", hashlib.sha256(WEIGHTS).hexdigest(), "--hub", "--json", env=env, expect=expect
        )

    assert "SHA-256" in fetch_pinned(serve("altered"), expect=3).stderr
    server = serve("altered", "whole")
    file = Path(fetch_pinned(server).json["file"])
    assert server.requests == [PATH, PATH.replace("main", "c0ffee")]
    file.write_bytes(WEIGHTS[:-1] + b"!")
    assert fetch_pinned(server, offline="1").codes == ["weights-differ"]
    assert fetch_pinned(server).codes == []
    assert file.read_bytes() == WEIGHTS
    assert Path(f"{file}.other").read_bytes().endswith(b"!")


def test_a_damaged_cached_file_is_replaced(archive, serve):
    server = serve("whole")
    file = Path(fetch(archive, server).json["file"])
    file.write_bytes(WEIGHTS[:-1])
    fetch(archive, server)
    assert file.read_bytes() == WEIGHTS


@pytest.mark.parametrize("value", ["1", "TRUE"])
def test_offline_asks_nobody(archive, serve, value):
    server = serve("whole")
    result = fetch(archive, server, expect=3, HF_HUB_OFFLINE=value)
    assert "HF_HUB_OFFLINE" in result.diagnostic("download-failed")["message"]
    assert server.requests == []


def test_an_unreachable_mirror_is_named_without_its_password(archive, serve):
    server = serve("whole")
    server.shutdown()
    server.server_close()
    result = fetch(archive, server, expect=3, HF_ENDPOINT=server.url.replace("//", "//me:secret@"))
    assert server.url in result.diagnostic("download-failed")["message"]
    assert "secret" not in result.stdout + result.stderr


def test_a_stop_request_ends_a_download(archive, serve):
    assert fetch(archive, serve("whole"), "--stop", expect=75).codes == ["stopped"]
    assert cached_files(archive) == []


@pytest.mark.parametrize(("answer", "cause"), [("stall", "slow"), ("whole", "size")])
def test_a_stalled_or_oversized_answer_is_given_up(archive, serve, answer, cause):
    archive.env |= IMPATIENT if answer == "stall" else {}
    assert cause in archive.json("get-strictly", serve(answer).url)["error"]


def test_a_proxy_is_used(archive, serve):
    server, proxy = serve(404), serve("whole")
    fetch(archive, server, http_proxy=proxy.url)
    assert (server.requests, proxy.requests) == ([], [server.url + PATH])


def test_a_certificate_is_trusted_only_when_the_system_says_so(archive, serve, tmp_path):
    request = (
        "req -x509 -newkey rsa:2048 -nodes -keyout key -out cert -subj /CN=test -addext subjectAltName=IP:127.0.0.1"
    )
    subprocess.run(["openssl", *request.split()], cwd=tmp_path, check=True, capture_output=True)
    tls = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    tls.load_cert_chain(tmp_path / "cert", tmp_path / "key")
    server = serve("whole", tls=tls)
    assert "certificate" in fetch(archive, server, expect=3).diagnostic("download-failed")["message"]
    fetch(archive, server, SSL_CERT_FILE=str(tmp_path / "cert"), REQUESTS_CA_BUNDLE="", CURL_CA_BUNDLE="")
    assert len(cached_files(archive)) == 1


def fetch_published(archive, server, expect=0):
    env = {"LANNER_TORCHVISION_URL": server.url, "HF_HUB_OFFLINE": "0"}
    return archive("fetch-published", hashlib.sha256(WEIGHTS).hexdigest(), "--json", env=env, expect=expect)


def test_a_published_file_is_checked_and_kept(archive, serve):
    server = serve("cut", "redirect", "whole")
    file = Path(fetch_published(archive, server).json["file"])
    fetch_published(archive, server)
    assert server.requests == ["/net.pth", "/net.pth", "/blob"]
    file.write_bytes(WEIGHTS[:-1] + b"?")
    fetch_published(archive, server)
    assert file.read_bytes() == WEIGHTS


@pytest.mark.parametrize(("answer", "cause"), [(404, "404"), ("cut-unsized", "SHA-256"), ("page", "SHA-256")])
def test_a_wrong_published_file_is_never_cached(archive, serve, answer, cause):
    assert cause in fetch_published(archive, serve(answer), expect=3).diagnostic("download-failed")["message"]
    assert cached_files(archive) == []


@pytest.mark.parametrize("answer", ["whole", "stall"])
def test_auto_moves_on_from_coco_to_imagenet(archive, lanner, serve, answer):
    cached = lanner.folder / "cache/weights/timm/resnet50.a1_in1k/model.safetensors"
    cached.parent.mkdir(parents=True)
    safetensors.torch.save_file(torchvision.models.resnet50().state_dict(), cached)
    server = serve(*[answer] * (3 if answer == "stall" else 1), 404)
    archive.env |= IMPATIENT if answer == "stall" else {}
    lanner.env = archive.env | {"LANNER_TORCHVISION_URL": server.url, "HF_ENDPOINT": server.url, "HF_HUB_OFFLINE": "0"}
    words = (
        "plan",
        write_blobs(lanner.folder / "data"),
        "--model",
        "faster-rcnn-r50",
        "--size",
        64,
        "--batch",
        1,
        "--json",
    )
    result = lanner(*words)
    assert "no-coco-weights" in result.codes
    assert (result.json["recipe"]["weights"], result.json["recipe"]["optimizer"]) == ("imagenet", "adamw")
    assert server.requests.count("/fasterrcnn_resnet50_fpn_coco-258fb6c6.pth") == (3 if answer == "stall" else 1)
    server.answers = [404]
    assert lanner(*words, "--weights", "coco", expect=3).codes[-1] == "download-failed"
    assert lanner(*words, "--weights", "coco", "--model", "yolov6-n", expect=2).codes[-1] == "not-supported"
