"""A person at the page of `lanner label`, and the files that their work leaves."""

import io
import json
import re
from contextlib import contextmanager

import numpy as np
from chromium import Tab
from PIL import Image

SIZE = (400, 300)
MARK_COLOUR = (255, 0, 255)
# Around a picture that is fitted to the stage.
MARGIN = 18
IS_SETTLED = "document.body.ariaBusy === 'false' && saved.textContent === 'Saved'"


def write_photos(folder, count, size=SIZE, mark=None):
    """No two are alike. `mark` is a box to paint on each."""
    folder.mkdir()
    generator = np.random.default_rng(0)
    for index in range(count):
        patches = generator.integers(0, 160, (6, 8, 3), dtype=np.uint8)
        image = Image.fromarray(patches).resize(size, Image.Resampling.NEAREST)
        if mark:
            image.paste(MARK_COLOUR, mark)
        image.save(folder / f"{index:03}.png")


@contextmanager
def serving(lanner, *words):
    """Gives the process, with its `address`. It is killed at the end, and has no time to tidy."""
    with lanner.start("label", "photos", "--out", "labels", *words) as process:
        try:
            found = next(filter(None, (re.search(r"http://127\S+/", line) for line in process.stdout)), None)
            assert found, process.stderr.read()
            process.address = found[0]
            yield process
        finally:
            process.kill()


class LabelPage(Tab):
    """Places are in the picture's pixels, while it is fitted to the stage."""

    def __init__(self, browser, address, labels):
        super().__init__(browser)
        self.address = address
        self.labels = labels

    def open(self):
        self.visit(self.address)
        self.wait_for("document.title !== 'Lanner' && document.body.ariaBusy === 'false'")
        return self

    def settle(self):
        self.wait_for(IS_SETTLED)

    @property
    def name(self):
        return self.text("#picture-name")

    def leave_by(self, key):
        """Presses a key that opens another picture, and gives the name of the one that was open."""
        name = self.name
        self.press(key)
        self.wait_for(f"document.getElementById('picture-name').textContent !== {json.dumps(name)} && {IS_SETTLED}")
        return name

    def on_screen(self, place):
        stage = self.value("stage.getBoundingClientRect().toJSON()")
        scale = min((stage["width"] - 2 * MARGIN) / SIZE[0], (stage["height"] - 2 * MARGIN) / SIZE[1])
        centre = stage["x"] + stage["width"] / 2, stage["y"] + stage["height"] / 2
        return tuple(centre[axis] + (place[axis] - SIZE[axis] / 2) * scale for axis in (0, 1))

    def stroke(self, *places, **options):
        self.drag(*map(self.on_screen, places), **options)

    def clicks(self, *places, **options):
        for place in places:
            self.stroke(place, **options)

    def pixels(self):
        self.value("new Promise((done) => requestAnimationFrame(() => requestAnimationFrame(done)))")
        return np.asarray(Image.open(io.BytesIO(self.screenshot())).convert("RGB")).astype(int)

    def ask(self, path, method="GET", body=None):
        """Asks the server, as another program might."""
        options = {"method": method, "headers": {"Content-Type": "application/json"}, "body": body and json.dumps(body)}
        return self.value(f"fetch({json.dumps(path)}, {json.dumps(options)}).then((answer) => answer.json())")

    def file_of(self, name=None):
        """The picture's file in the dataset, if it is confirmed."""
        stem = (name or self.name).rsplit(".", 1)[0]
        return next((file for split in ("train", "val") for file in (self.labels / split).glob(f"{stem}.json")), None)

    def shapes(self, name):
        return json.loads(self.file_of(name).read_text())["shapes"]

    def labels_of(self, name):
        """Each shape's label, type and coordinates, in whole pixels."""
        return [
            (shape["label"], shape["shape_type"], [round(value) for point in shape["points"] for value in point])
            for shape in self.shapes(name)
        ]

    def confirm(self):
        """Gives what the picture's file then holds."""
        return self.labels_of(self.leave_by("Enter"))
