"""What `predict` reports: one row for an object, all of them, with a probability, and the same by every route."""

import json
import re

import numpy as np
import onnxruntime
import pytest
from blobs import SAME_THREADS
from PIL import Image, ImageDraw
from safetensors import safe_open
from safetensors.numpy import load_file, save_file
from test_predict import FFMPEG, rows_in

import lanner as package

NAMES = ["unripe", "ripe", "crate", "cargo"]
CELL = 20
SIDE = 160


def orchard(rng, count, side=SIDE):
    """Fruit whose class the labeller is unsure of, and squares that are each a crate and cargo."""
    picture, objects = Image.new("RGB", (side, side), (40, 40, 60)), []
    across = side // CELL
    for cell in rng.permutation(across**2)[:count]:
        x, y = (int(CELL * place + rng.integers(1, 4)) for place in divmod(cell, across))
        if rng.random() < 0.2:
            ImageDraw.Draw(picture).rectangle([x, y, x + 15, y + 15], fill=(60, 120, 255))
            objects += [(2, x, y), (3, x, y)]
        else:
            ripeness = rng.random()
            colour = int(170 + 60 * ripeness), int(190 - 60 * ripeness), 30
            ImageDraw.Draw(picture).ellipse([x, y, x + 15, y + 15], fill=colour)
            objects.append((int(ripeness + rng.normal(0, 0.3) > 0.5), x, y))
    return picture, objects


@pytest.fixture(scope="module")
def desk(program_in):
    """Has `run`, and `data` with a test split. `truth` has each test picture's objects."""
    lanner = program_in()
    rng = np.random.default_rng(0)
    lanner.truth = {}
    for split, count in ("train", 12), ("val", 12), ("test", 12):
        for kind in "images", "labels":
            (lanner.folder / "data" / split / kind).mkdir(parents=True)
        for index in range(count):
            picture, objects = orchard(rng, 60 if (split, index) == ("train", 0) else rng.integers(10, 40))
            picture.save(lanner.folder / f"data/{split}/images/{index}.png")
            lines = [f"{kind} {(x + 8) / SIDE} {(y + 8) / SIDE} {16 / SIDE} {16 / SIDE}\n" for kind, x, y in objects]
            (lanner.folder / f"data/{split}/labels/{index}.txt").write_text("".join(lines))
            lanner.truth[f"data/{split}/images/{index}.png"] = objects
    splits = "".join(f"{split}: {split}/images\n" for split in ("train", "val", "test"))
    (lanner.folder / "data/data.yaml").write_text(f"{splits}names: {NAMES}\n")
    recipe = "--model", "quick", "--weights", "none", "--size", SIDE, "--steps", 150, "--batch", 4, "--views", 2
    lanner.report = lanner.json("train", "data", "--out", "run", *recipe, "--augment", "flip", *SAME_THREADS)
    return lanner


def predicted(desk, model, source, *options):
    result = desk("predict", model, source, "--out", "found", "--no-pictures", "--json", *options)
    return rows_in(desk.folder / "found"), result.codes


def overlap(a, b):
    width, height = (min(a[i] + a[i + 2], b[i] + b[i + 2]) - max(a[i], b[i]) for i in (0, 1))
    shared = max(width, 0) * max(height, 0)
    return shared / (a[2] * a[3] + b[2] * b[3] - shared + 1e-9)


def stacks_in(rows):
    return [
        {one["class"], other["class"]}
        for index, one in enumerate(rows)
        for other in rows[:index]
        if one["file"] == other["file"] and overlap(one["bbox"], other["bbox"]) > 0.71
    ]


def hits_among(rows, truth):
    """Whether each row answers an object that no better one has."""
    left = {file: list(objects) for file, objects in truth.items()}
    hits = []
    for row in rows:
        own = [
            one
            for one in left[row["file"]]
            if one[0] == row["class_id"] and overlap(row["bbox"], [*one[1:], 16, 16]) >= 0.5
        ]
        hits.append(bool(own))
        left[row["file"]] = [one for one in left[row["file"]] if one not in own[:1]]
    return np.array(hits)


def figures_of(rows, truth, split):
    truth = {file: objects for file, objects in truth.items() if f"/{split}/" in file}
    hits, objects = hits_among(rows, truth).sum(), sum(map(len, truth.values()))
    errors = [abs(sum(row["file"] == file for row in rows) - len(own)) for file, own in truth.items()]
    return {
        "precision": hits / len(rows),
        "recall": hits / objects,
        "f1": 2 * hits / (len(rows) + objects),
        "count_error": np.mean(errors),
    }


def test_an_object_has_one_row_unless_its_labels_had_two(desk):
    rows, _ = predicted(desk, "run", "data/test/images", "--threshold", 0.1)
    assert stacks_in(rows).count({"crate", "cargo"}) == len(stacks_in(rows)) > 50
    assert min(sum(row["class"] == name for row in rows) for name in NAMES) > 40
    each, _ = predicted(desk, "run", "data/test/images", "--threshold", 0.1, "--row-per-class")
    assert stacks_in(each).count({"ripe", "unripe"}) > 50
    only, _ = predicted(desk, "run", "data/test/images", "--threshold", 0.1, "--only", "ripe")
    assert only == [row for row in rows if row["class"] == "ripe"]


def test_weights_that_store_no_pairs_give_one_row(desk):
    metadata = safe_open(desk.folder / "run/best.safetensors", "np").metadata()
    model = json.loads(metadata["lanner_model"])
    assert (metadata["format_version"], model.pop("stacked_classes")) == ("3", [[2, 3]])
    metadata = {"format_version": "3", "lanner_model": json.dumps(model)}
    save_file(load_file(desk.folder / "run/best.safetensors"), desk.folder / "bare.safetensors", metadata)
    rows, _ = predicted(desk, "bare.safetensors", "data/test/images", "--threshold", 0.1)
    assert (len(rows) > 250, stacks_in(rows)) == (True, [])


def test_a_score_is_a_probability(desk):
    for weights in "best", "last":
        rows, _ = predicted(desk, f"run/{weights}.safetensors", "data/test/images", "--threshold", 0.05)
        scores = np.array([row["score"] for row in rows])
        gaps = np.bincount((scores * 5).astype(int), scores - hits_among(rows, desk.truth))
        assert np.abs(gaps).sum() / len(rows) < 0.06


def test_the_figures_are_of_the_rows_that_predict_gives(desk):
    validation = figures_of(predicted(desk, "run", "data/val/images")[0], desk.truth, "val")
    assert desk.report["reported"] == pytest.approx(validation)
    assert desk.json("compare", "run", "run")["reported"] == [pytest.approx(validation)] * 2
    assert f"{validation['f1']:.3f}" in (desk.folder / "run/report.html").read_text()
    for options in (), ("--threshold", "ripe=0.2"), ("--tile", 96):
        wanted = figures_of(predicted(desk, "run", "data/test/images", *options)[0], desk.truth, "test")
        assert desk.json("eval", "run", "--split", "test", *options)["reported"] == pytest.approx(wanted)
        assert 0.5 < wanted["f1"] < 0.95


def test_so_they_are_for_large_jpeg_files(desk):
    desk("convert", "data", "--to", "yolo", "--out", "large")
    for file in (desk.folder / "large").glob("images/test/*.png"):
        Image.open(file).resize((4 * SIDE, 4 * SIDE), Image.Resampling.NEAREST).save(file.with_suffix(".jpg"))
        file.unlink()
    desk("eval", "run", "large", "--split", "test", "--save-results", "results.json")
    judged = np.array(
        [[*row["bbox"], 1e3 * row["score"]] for row in json.loads((desk.folder / "results.json").read_text())]
    )
    for row in predicted(desk, "run", "large/images/test")[0]:
        assert np.abs(judged - [*row["bbox"], 1e3 * row["score"]]).max(1).min() < 0.1


def as_table(rows):
    return np.array(sorted([row["class_id"], *np.floor_divide(np.add(row["bbox"][:2], 8), CELL)] for row in rows))


def test_every_route_gives_the_same_rows(desk):
    """By class and cell. A score at a threshold or a tie of two classes may fall either way in another runtime."""
    files = [f"data/test/images/{index}.png" for index in range(6)]
    command = predicted(desk, "run", "data/test/images")[0]
    model = package.load(desk.folder / "run")
    routes = {"python": [found.to_dicts() for found in model.predict([desk.folder / file for file in files])]}
    source = "-i", "data/test/images/%d.png", "-frames", 6, "-c:v", "png"
    type(desk)(FFMPEG, desk.folder)("-v", "error", *source, "clip.mkv")
    with (desk.folder / "clip.mkv").open("rb") as clip:
        desk("predict", "run", "-", "--out", "piped", "--no-pictures", stdin=clip)
    lines = (desk.folder / "piped/predictions.jsonl").read_text().splitlines()
    routes["stream"] = [json.loads(line)["objects"] for line in lines]
    routes["video"] = [found.to_dicts() for found in model.stream(desk.folder / "clip.mkv")]
    desk("predict", "run", *files, "--out", "drafts", "--labels", "coco", "--no-pictures")
    drafts = json.loads(next((desk.folder / "drafts/labelled").rglob("*.json")).read_text())
    routes["drafts"] = [
        [row | {"class_id": row["category_id"]} for row in drafts["annotations"] if row["image_id"] == image["id"]]
        for image in drafts["images"]
    ]
    for profile in "standard", "fixed":
        desk("export", "run", "--out", f"{profile}.onnx", "--profile", profile)
        session = onnxruntime.InferenceSession(desk.folder / f"{profile}.onnx")
        thresholds = np.array(json.loads(session.get_modelmeta().custom_metadata_map["class_thresholds"]))
        for file in files:
            pixels = np.asarray(Image.open(desk.folder / file))
            given = (
                {"image": pixels}
                if profile == "standard"
                else {"images": pixels.transpose(2, 0, 1)[None] * np.float32(1)}
            )
            outputs = (np.squeeze(one) for one in session.run(["boxes", "labels", "scores"], given))
            rows = [
                {"class_id": label, "bbox": box}
                for box, label, score in zip(*outputs, strict=True)
                if score >= thresholds[label]
            ]
            routes.setdefault(profile, []).append(rows)
    for name, results in routes.items():
        differing = 0
        for file, rows in zip(files, results, strict=True):
            wanted = as_table([row for row in command if row["file"] == file])
            differing += len({*map(tuple, wanted)} ^ {*map(tuple, as_table(rows))}) + abs(len(rows) - len(wanted))
        assert differing <= (2 if name in ("standard", "fixed") else 0), name
    assert desk("predict", "fixed.onnx", files[0], "--out", "found", "--row-per-class", expect=2)


def test_no_cap_hides_an_object_and_that_of_a_file_shows(desk):
    picture, objects = orchard(np.random.default_rng(1), 550, 3 * SIDE)
    picture.save(desk.folder / "full.png")
    for options in ("--size", 3 * SIDE), ("--tile", SIDE):
        rows, codes = predicted(desk, "run", "full.png", *options, "--threshold", 0.25)
        assert (len(rows), codes) == (pytest.approx(len(objects), rel=0.05), [])
        assert all(stack == {"crate", "cargo"} for stack in stacks_in(rows))
    crates, _ = predicted(desk, "run", "full.png", "--size", 3 * SIDE, "--only", "crate")
    assert len(crates) == pytest.approx(sum(kind == 2 for kind, _, _ in objects), rel=0.05)
    assert len(predicted(desk, "run", "full.png", "--size", 3 * SIDE, "--max-detections", 7)[0]) == 7

    result = desk("export", "run", "--out", "wide.onnx", "--profile", "fixed", "--canvas", f"{3 * SIDE}x{3 * SIDE}")
    assert re.search("up to 200 objects", result.stdout)
    assert predicted(desk, "wide.onnx", "full.png")[1] == ["detections-capped"]
    sparse = orchard(np.random.default_rng(1), 60, 3 * SIDE)[0]
    sparse.save(desk.folder / "sparse.png")
    assert predicted(desk, "wide.onnx", "sparse.png")[1] == []


@pytest.mark.parametrize("model", ["faster-rcnn-lite", "condinst-lite", "yolov6-n"])
def test_every_family_goes_past_its_usual_limit(run_of, model):
    folder = run_of(model)[0].folder
    picture = Image.open(folder / "data/val/images/0.jpg").resize((96, 72)).crop((0, 0, 96, 64))
    repeats = (14, 24) if model == "yolov6-n" else (10, 15)
    wall = np.tile(picture, (repeats[1], repeats[0], 1))
    found = package.load(folder / "run", size=max(wall.shape)).predict(wall, threshold=0.05)
    assert len(found) > (300 if model == "yolov6-n" else 100)


def test_a_mask_has_its_area_and_a_table_its_file(run_of, in_pypi_python, lanner):
    folder = run_of("mask-rcnn-lite")[0].folder
    file = folder / "data/val/images/0.jpg"
    lanner("predict", folder / "run", file, "--out", "found")
    found = package.load(folder / "run").predict(file)
    areas = found.masks.sum((1, 2)).tolist()
    assert (
        [row["area"] for row in rows_in(lanner.folder / "found")]
        == [row["area"] for row in found.to_dicts()]
        == areas
        != []
    )
    script = "import lanner, sys; print(lanner.load(sys.argv[1]).predict(sys.argv[2]).to_pandas().iloc[0].to_json())"
    row = json.loads(in_pypi_python("-c", script, folder / "run", file))
    assert (row["file"], row["frame"], row["area"]) == (str(file), None, areas[0])
