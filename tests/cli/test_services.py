"""The examples that serve a model: over HTTP for real, and as a ROS 2 node among stand-ins."""

import http.client
import json
import re
import runpy
import signal
import sys
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
import ros_stand_ins as ros
from PIL import Image
from programs import CHECKOUT, Program

import lanner as package


@pytest.fixture(scope="module")
def folder(run_of):
    return run_of("yolov6-n")[0].folder


@pytest.fixture(scope="module")
def ask(folder):
    """Gives a status and a document from the service, which runs on a port of its own."""
    words = CHECKOUT / "examples" / "serve_http.py", "run", "--port", 0
    with Program(sys.executable, folder).start(
        *words,
        env={"PYTHONPATH": str(CHECKOUT / "build" / "python")},
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
    ) as server:
        try:
            port = int(re.fullmatch(r"listening at http://127\.0\.0\.1:(\d+)/\n", server.stdout.readline())[1])

            def request(method, path, body=None, **headers):
                connection = http.client.HTTPConnection("127.0.0.1", port)
                connection.request(method, path, body, {name.replace("_", "-"): own for name, own in headers.items()})
                with connection.getresponse() as response:
                    return response.status, json.load(response)

            yield request
        finally:
            server.send_signal(signal.SIGINT)
        log = server.communicate()[1]
    assert (server.returncode, "Traceback" in log) == (0, False), log


def test_the_service_gives_each_client_the_objects_of_its_own_picture(ask, folder):
    assert ask("GET", "/") == (200, {"model": "yolov6-n", "classes": ["red", "green"]})
    files, model = sorted(folder.glob("data/val/images/*.jpg")), package.load(folder / "run")
    with ThreadPoolExecutor(len(files)) as clients:
        answers = list(clients.map(lambda file: ask("POST", "/detect?threshold=0.05", file.read_bytes()), files))
    for file, (status, document) in zip(files, answers, strict=True):
        rows = model.predict(file, threshold=0.05).to_dicts()
        assert (status, len(rows) > 0) == (200, True)
        for own, row in zip(document["objects"], rows, strict=True):
            assert (own["class"], own["bbox"]) == (row["class"], pytest.approx(row["bbox"], abs=0.01))
    assert ask("POST", "/detect?threshold=1", files[0].read_bytes()) == (200, {"objects": []})


def test_the_service_refuses_bad_requests_and_goes_on(ask, folder):
    photo = (folder / "data/val/images/0.jpg").read_bytes()
    # A file's name must never be taken for a picture's path.
    for body in b"", photo[:200], b"data/val/images/0.jpg":
        status, document = ask("POST", "/detect", body)
        assert (status, document["code"]) == (400, "damaged-image")
    assert ask("POST", "/detect?threshold=high", photo)[1]["code"] == "bad-value"
    assert ask("POST", "/detect?conf=0.2", photo)[0] == 400
    assert ask("POST", "/detect", Content_Length=str(1 << 40))[0] == 413
    assert ask("POST", "/detect", Content_Length="-1")[0] == 411
    assert ask("POST", "/other", photo)[0] == ask("GET", "/run/best.safetensors")[0] == 404
    assert ask("POST", "/detect", photo)[1]["objects"]


def image_message(pixels, encoding):
    height, width = pixels.shape[:2]
    rows = np.pad(pixels.reshape(height, -1), ((0, 0), (0, 5)), constant_values=255)
    header = ros.Header(frame_id=encoding)
    return ros.Image(
        header=header, height=height, width=width, encoding=encoding, step=len(rows[0]), data=rows.tobytes()
    )


def spin_node(run, images, monkeypatch):
    node = ros.Node(model=str(run))
    for name, module in ros.modules_for(node, images).items():
        monkeypatch.setitem(sys.modules, name, module)
    runpy.run_path(str(CHECKOUT / "examples" / "ros2_node.py"), run_name="__main__")
    assert not node.is_alive
    return node.published[ros.Detection2DArray, "detections"], node


def test_the_node_publishes_for_each_image_whatever_its_encoding(folder, monkeypatch):
    rgb = np.asarray(Image.open(folder / "data/val/images/0.jpg"))
    rgba = np.dstack([rgb, np.zeros_like(rgb[..., 0])])
    forms = {"rgb8": rgb, "bgr8": rgb[..., ::-1], "yuyv": rgb, "rgba8": rgba, "bgra8": rgba[..., [2, 1, 0, 3]]}
    images = [image_message(pixels, encoding) for encoding, pixels in (forms | {"mono8": rgb[..., 0] * 0}).items()]
    (*coloured, black), node = spin_node(folder / "run", images, monkeypatch)
    assert [one.header.frame_id for one in coloured] == ["rgb8", "bgr8", "rgba8", "bgra8"]
    assert (black.detections, "yuyv" in node.logger.error.call_args[0][0]) == ([], True)
    found = package.load(folder / "run").predict(rgb)
    assert len(found) > 0
    for array in coloured:
        for own, one in zip(array.detections, found, strict=True):
            box, (result,) = own.bbox, own.results
            middle, half = np.array([box.center.position.x, box.center.position.y]), [box.size_x / 2, box.size_y / 2]
            assert [*(middle - half), *(middle + half)] == pytest.approx(one.box, abs=0.01)
            assert (result.hypothesis.class_id, result.hypothesis.score) == (one.name, pytest.approx(one.score))
            assert (own.header, box.center.theta) == (array.header, 0)


def test_the_nodes_angle_is_counterclockwise(run_of, monkeypatch):
    folder = run_of("live-obb")[0].folder
    pictures = [np.asarray(Image.open(file)) for file in sorted(folder.glob("data/val/images/*"))]
    arrays, _ = spin_node(folder / "run", [image_message(one, "rgb8") for one in pictures], monkeypatch)
    inside = []
    for pixels, array in zip(pictures, arrays, strict=True):
        for box in (one.bbox for one in array.detections if one.results[0].hypothesis.class_id == "bar"):
            # Near the bar's end, with y pointing down.
            x = box.center.position.x + 0.35 * box.size_x * np.cos(box.center.theta)
            y = box.center.position.y - 0.35 * box.size_x * np.sin(box.center.theta)
            inside.append(pixels[int(y), int(x), 0] > 150)
    assert len(inside) > 2
    assert all(inside)
