"""Video, tiles, and labels to correct."""

import json
import subprocess

import pytest
from PIL import Image
from programs import CHECKOUT

FFMPEG = CHECKOUT / ".toolchain" / "build" / "bin" / "ffmpeg"


@pytest.fixture
def trained(run_of):
    folder = run_of("mask-rcnn-lite")[0].folder
    return folder / "run", folder / "data" / "val" / "images"


def rows_in(folder):
    return json.loads((folder / "predictions.json").read_text())


def best_by(key, rows):
    return {row[key]: row for row in sorted(rows, key=lambda row: row["score"])}


def write_video(images, file, *options):
    source = ("-framerate", "5", "-i", images / "%d.jpg")
    subprocess.run([FFMPEG, "-v", "error", *source, "-q:v", "1", *options, f"file:{file}"], check=True)


def test_a_videos_frames_give_what_its_images_give(lanner, trained, tmp_path):
    run, images = trained
    (tmp_path / "in").mkdir()
    write_video(images, tmp_path / "in" / "-a: $(b).AVI")
    lanner("predict", run, images, "--out", "stills", "--threshold", 0.2)
    assert lanner.json("predict", run, "in", "--out", "found", "--threshold", 0.2)["images"] == 6
    frames = best_by("frame", rows_in(tmp_path / "found"))
    assert len(frames) == 6
    for number, row in frames.items():
        still = best_by("file", rows_in(tmp_path / "stills"))[str(images / f"{number}.jpg")]
        assert (row["class"], row["seconds"]) == (still["class"], number / 5)
        assert row["bbox"] == pytest.approx(still["bbox"], abs=6)

    drawn = tmp_path / "found" / "-a: $(b).mp4"
    before = drawn.read_bytes()
    options = ("--every", 4, "--labels", "coco", "--threshold", 0)
    assert lanner.json("predict", run, drawn, "--out", "found", *options)["images"] == 2
    assert drawn.read_bytes() == before
    assert lanner.json("check", "found/labelled")["splits"]["train"]["images"] == 2
    assert [file.name for file in (tmp_path / "found").glob(".*")] == [".lanner-outputs"]


def test_a_damaged_video_is_named_and_holds_up_nothing_else(lanner, trained, tmp_path):
    run, images = trained
    (tmp_path / "text.mp4").write_text("no video")
    result = lanner("predict", run, "text.mp4", "absent.mov", images / "0.jpg", "--out", "found", "--json", expect=1)
    assert result.codes == ["unreadable-file", "damaged-video"]
    lanner("predict", run, "text.mp4", "--out", "found", expect=1)
    assert rows_in(tmp_path / "found")
    write_video(images, tmp_path / "cut.mkv", "-c:v", "mjpeg")
    whole = (tmp_path / "cut.mkv").read_bytes()
    (tmp_path / "cut.mkv").write_bytes(whole[: len(whole) * 2 // 3])
    result = lanner("predict", run, "cut.mkv", "--out", "found", "--json")
    assert result.diagnostic("damaged-video")["severity"] == "warning"
    assert 0 < result.json["images"] < 6


def test_tiles_find_each_object_of_a_large_image_once(lanner, trained, tmp_path):
    run, images = trained
    places = (30, 40), (420, 130), (800, 500), (250, 610), (1010, 20)
    large = Image.new("RGB", (1300, 900), (30, 30, 30))
    centres = []
    for index, (left, top) in enumerate(places):
        large.paste(Image.open(images / f"{index}.jpg"), (left, top))
        numbers = [float(word) for word in (images.parent / "labels" / f"{index}.txt").read_text().split()]
        centres.append((left + 200 * numbers[3], top + 150 * numbers[2]))
    large.save(tmp_path / "large.png")

    def found_once(*options):
        lanner("predict", run, "large.png", "--out", "found", *options)
        rows = rows_in(tmp_path / "found")
        assert all(row["segmentation"]["size"] == [900, 1300] for row in rows)
        middles = [
            (x + width / 2, y + height / 2) for x, y, width, height in (row["bbox"] for row in rows) if 30 < width < 130
        ]
        return sum(middles.count(pytest.approx(centre, abs=16)) == 1 for centre in centres)

    assert found_once() < 3
    assert found_once("--tile", 224) >= 4
    assert lanner("predict", run, "large.png", "--out", "found", "--tile", 3, "--json", expect=2).codes == ["bad-value"]


@pytest.mark.parametrize("form", ["coco", "yolo", "labelme"])
def test_drafted_labels_are_a_dataset_and_are_never_replaced(lanner, trained, form):
    run, images = trained
    found = lanner.json("predict", run, images, "--out", "found", "--labels", form)
    checked = lanner.json("check", found["labels"])
    assert (checked["format"], sorted(checked["classes"])) == (form, ["green", "red"])
    assert checked["splits"] == {"train": {"images": 6, "objects": found["detections"]}}
    metrics = lanner.json("eval", run, found["labels"])["metrics"]
    assert metrics["segm"]["AP75"] > 0.95
    again = lanner("predict", run, images, "--out", "found", "--labels", form, "--json", expect=1)
    assert again.codes == ["output-not-empty"]
