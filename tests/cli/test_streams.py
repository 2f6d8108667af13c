"""Streams that the tests serve on the loopback address or pipe in, and tracks."""

import http.server
import io
import json
import re
import signal
import socket
import subprocess
import threading

import numpy as np
import pytest
from PIL import Image, ImageDraw
from programs import PATIENCE, wait_until
from test_predict import FFMPEG

import lanner as package


def frame_at(number):
    """A red diamond that drifts to and fro."""
    x = 80 + abs(number % 80 - 40)
    picture = Image.new("RGB", (200, 150), (30, 30, 30))
    ImageDraw.Draw(picture).polygon([x - 40, 75, x, 45, x + 40, 75, x, 105], fill="red")
    return picture


def jpeg_at(number):
    frame_at(number).save(file := io.BytesIO(), "jpeg", quality=90)
    return file.getvalue()


@pytest.fixture(scope="module")
def run(run_of):
    return run_of("yolov6-n")[0].folder / "run"


@pytest.fixture
def camera():
    """Serves 100 JPEGs a second without end. `sent` counts them, and `gone` tells that its reader has left."""

    class Camera(http.server.BaseHTTPRequestHandler):
        def do_GET(self):
            self.send_response(200)
            self.send_header("Content-Type", "multipart/x-mixed-replace; boundary=frame")
            self.end_headers()
            try:
                while not server.unplugged.wait(0.01):
                    picture = jpeg_at(server.sent // 10)
                    head = f"--frame\r\nContent-Type: image/jpeg\r\nContent-Length: {len(picture)}\r\n\r\n"
                    self.wfile.write(head.encode() + picture + b"\r\n")
                    server.sent += 1
            except ConnectionError:
                server.gone.set()

        def log_message(self, *_):
            pass

    server = http.server.ThreadingHTTPServer(("127.0.0.1", 0), Camera)
    server.sent, server.gone, server.unplugged = 0, threading.Event(), threading.Event()
    server.address = f"http://127.0.0.1:{server.server_port}/live"
    threading.Thread(target=server.serve_forever, daemon=True).start()
    yield server
    server.unplugged.set()
    server.shutdown()


@pytest.fixture(autouse=True)
def no_proxy(monkeypatch, lanner):
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    lanner.env["no_proxy"] = "127.0.0.1"


def lines_in(folder):
    file = folder / "predictions.jsonl"
    return [json.loads(line) for line in file.read_text().split("\n")[:-1]] if file.exists() else []


@pytest.mark.parametrize("ending", [signal.SIGINT, signal.SIGHUP])
def test_lines_come_while_it_runs_and_a_signal_ends_it_well(lanner, run, camera, tmp_path, ending):
    address = camera.address.replace("//", "//me:secret@") + "/secret?pwd=secret"
    with lanner.start("predict", run, address, "--out", "found", "--track", "--threshold", 0.3, "--json") as process:
        wait_until(lambda: len(lines_in(tmp_path / "found")) >= 10, process)
        process.send_signal(ending)
        stdout, stderr = process.communicate(timeout=PATIENCE)
    report, lines = json.loads(stdout), lines_in(tmp_path / "found")
    assert (process.returncode, report["images"], report["counts"]) == (0, len(lines), {"red": 1, "green": 0})
    assert {line["file"] for line in lines} == {camera.address.removesuffix("/live")}
    rows = json.loads((tmp_path / "found/predictions.json").read_text())
    assert (
        [row["track_id"] for row in rows]
        == [one["track_id"] for line in lines for one in line["objects"]]
        == [1] * len(lines)
    )
    assert (tmp_path / "found/stream.mp4").exists()
    assert "secret" not in stdout + stderr
    assert not any(b"secret" in file.read_bytes() for file in (tmp_path / "found").iterdir())
    assert camera.gone.wait(PATIENCE)


def test_a_slow_reader_gets_the_newest_frame(run, camera):
    def is_recent_after_a_pause(sent):
        """A queue would give the next frame, however long the pause."""
        wanted = camera.sent + 50
        wait_until(lambda: camera.sent >= wanted + sent)
        return next(frames).source.frame >= wanted

    frames = package.load(run).stream(camera.address)
    next(frames)
    assert any(is_recent_after_a_pause(50 << doubling) for doubling in range(7))
    frames.close()
    assert camera.gone.wait(PATIENCE)
    assert [
        found.source.frame
        for found, _ in zip(package.load(run).stream(camera.address, every=2), range(3), strict=False)
    ] == [0, 2, 4]


@pytest.fixture
def clip(tmp_path):
    frames = b"".join(jpeg_at(2 * number) for number in range(20))
    subprocess.run(
        [FFMPEG, "-v", "error", "-f", "mjpeg", "-i", "-", "-c", "copy", tmp_path / "clip.mkv"], input=frames, check=True
    )
    return tmp_path / "clip.mkv"


def test_a_piped_recording_gives_what_its_file_gives(lanner, run, clip, tmp_path):
    def rows_of(out):
        rows = json.loads((tmp_path / out / "predictions.json").read_text())
        return [(row["frame"], row["track_id"], round(row["bbox"][0])) for row in rows]

    options = "--track", "--threshold", 0.3, "--no-pictures"
    assert re.search(r"red +1\n", lanner("predict", run, clip, "--out", "file", *options).stdout)
    for _ in range(2):  # it may replace its own lines
        with subprocess.Popen(["cat", clip], stdout=subprocess.PIPE) as pipe:
            assert (
                lanner.json("predict", run, "-", "--out", "piped", *options, stdin=pipe.stdout)["dropped_frames"] == 0
            )
    assert rows_of("piped") == rows_of("file")
    assert [row[:2] for row in rows_of("file")] == [(frame, 1) for frame in range(20)]
    model = package.load(run)
    for source in clip, map(frame_at, range(0, 40, 2)):
        results = list(model.stream(source, track=True, threshold=0.3))
        assert [found.track_ids.tolist() for found in results] == [[1]] * 20
        assert (results[-1].counts, results[-1].plot().size) == ({"red": 1}, (200, 150))
        with pytest.raises(package.UsageError, match="every"):
            next(model.stream(source, every=0))


def test_a_source_that_gives_no_frame_is_named(lanner, run, tmp_path):
    with socket.socket() as unused:
        unused.bind(("127.0.0.1", 0))
        place = f"127.0.0.1:{unused.getsockname()[1]}/live"
        for source in (
            f"rtsp://me:secret@{place}",
            f"http://{place}/secret?pwd=secret",
            f"rtmp://{place}/secret",
            f"me:secret@{place}",
            "987",
            "-",
        ):
            result = lanner("predict", run, source, "--out", "found", "--json", expect=1, stdin=subprocess.DEVNULL)
            assert result.codes == ["no-stream"]
            assert "secret" not in result.stdout + result.stderr
        address = f"rtsp://{place}?token=secret"
        for words in (
            ("predict", address, run),
            ("predict", run, "--threshold", address, "a.jpg"),
            ("eval", "-" + address),
            (address,),
        ):
            result = lanner(*words, "--out", "found", "--json", expect=2)
            assert "secret" not in result.stdout + result.stderr
        with pytest.raises(package.RefusedError) as refusal:
            next(package.load(run).stream(address))
        assert "secret" not in f"{refusal.value} {refusal.value.diagnostics}"
    assert not (tmp_path / "found/predictions.json").exists()
    assert lanner("predict", run, "-", "a.jpg", "--out", "found", "--json", expect=2).codes == ["bad-value"]


def test_the_line_is_counted_by_every_route_and_frames_go_by_their_numbers(lanner, run, tmp_path):
    (tmp_path / "frames").mkdir()
    for number in range(24):
        frame_at(5 * number).save(tmp_path / f"frames/{number}.png")
    options = "--line", "100,0,100,150", "--threshold", 0.3
    wanted = {"red": [1, 2], "green": [0, 0]}
    as_a_shell_lists_them = sorted((tmp_path / "frames").iterdir())
    for sources in ["frames"], as_a_shell_lists_them:
        report = lanner.json("predict", run, *sources, "--out", "found", *options)
        assert (report["counts"], report["crossings"]) == ({"red": 1, "green": 0}, wanted)
    drawn = np.asarray(Image.open(tmp_path / "found/23.jpg")).astype(int)
    assert drawn[140, 100, 0] > 150 > drawn[140, 60, 0]
    assert drawn[1, 1].sum() > 300 > np.asarray(Image.open(tmp_path / "found/0.jpg"))[1, 1].sum()

    with subprocess.Popen(
        [FFMPEG, "-v", "error", "-i", tmp_path / "frames/%d.png", "-f", "nut", "-c:v", "png", "-"],
        stdout=subprocess.PIPE,
    ) as pipe:
        result = lanner("predict", run, "-", "--out", "piped", "--every", 1, *options, stdin=pipe.stdout)
    assert re.search(r"red +1 +1 +2\n", result.stdout)
    running = [sum(line["crossings"]["red"]) for line in lines_in(tmp_path / "piped")]
    assert (running == sorted(running), set(running)) == (True, {0, 1, 2, 3})
    *_, last = package.load(run).stream(tmp_path / "frames", line=(100, 0, 100, 150), threshold=0.3)
    assert last.crossings == {"red": [1, 2]}
    outside = lanner("predict", run, "frames", "--out", "found", "--line", "900,0,900,150", expect=2)
    assert "200 x 150" in outside.stderr


def test_every_row_of_a_track_has_the_class_of_its_vote(lanner, run, tmp_path):
    for number in range(8):
        pixels = np.asarray(frame_at(number))
        Image.fromarray(pixels[..., [1, 0, 2]] if number < 2 else pixels).save(tmp_path / f"{number}.png")
    for options, classes in ((), {"green", "red"}), (("--track",), {"red"}):
        lanner("predict", run, *tmp_path.glob("*.png"), "--out", "found", "--threshold", 0.3, *options)
        rows = json.loads((tmp_path / "found/predictions.json").read_text())
        assert (len(rows), {row["class"] for row in rows}) == (8, classes)
    assert [file.name for file in (tmp_path / "found").glob(".*")] == [".lanner-outputs"]
