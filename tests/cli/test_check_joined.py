"""Archives as DATA, several DATA at once, and near-duplicates across splits."""

import io
import json
import shutil
import tarfile
import zipfile

import numpy as np
import pytest
from blobs import QUICK
from made_data import (
    Scene,
    check,
    counts,
    expected,
    put,
    read,
    scenes,
    snapshot,
    voc_xml,
    write_coco,
    write_voc,
    write_yolo,
)
from PIL import Image, ImageEnhance, ImageOps
from tool_exports import write_cvat

import lanner as package


@pytest.mark.parametrize("kind", ["zip", "tar", "gztar", "xztar"])
def test_an_archive_reads_as_its_folder_does(lanner, tmp_path, kind):
    made = scenes(stem="é {split}{index}")
    root = write_yolo(tmp_path / "pets", made)
    put(root / "data.yaml", f"path: {root}\ntrain: images/train\nval: images/val\nnames: [cat, dog]")
    put(root / "labels/val/é val0.txt", (root / "labels/val/é val0.txt").read_text() + "0 0.5 0.5 0 0\n")
    archive = shutil.make_archive(tmp_path / "packed", kind, tmp_path, "pets")
    # The folder that the settings name is no part of the archive.
    put(root / "labels/train/é train0.txt", "")
    found = read(lanner, archive)
    assert (found.objects, found.result.json["details"]["root"]) == (expected(made), f"{archive}/pets")
    assert found.result.diagnostic("zero-area-box")["examples"][0]["file"].endswith(
        f"{archive.split('/')[-1]}/pets/labels/val/é val0.txt"
    )
    assert "cache" not in found.result.stderr + found.result.stdout


def test_an_archive_that_has_changed_is_unpacked_again(lanner, tmp_path):
    for count in 3, 5:
        shutil.make_archive(tmp_path / "day", "zip", write_voc(tmp_path / "day", scenes(counts=[("train", count)])))
        assert counts(check(lanner, "day.zip")) == {"train": (count, 2 * count)}


@pytest.mark.parametrize(
    "entries",
    [
        [("../../../out.txt", None)],
        [("a\\..\\..\\out.txt", None)],
        [("{}/out.txt", None)],
        [("door", "{}"), ("door/out.txt", None)],
        [("a/up", ".."), ("a/out.txt", "up/../../x")],
        [("b", "a/.."), ("a", ".")],
    ],
)
def test_an_archive_never_reaches_outside_its_folder(lanner, tmp_path, entries):
    outside = tmp_path / "outside"
    outside.mkdir()
    with tarfile.open(tmp_path / "data.tar", "w") as archive:
        for name, target in entries:
            entry = tarfile.TarInfo(name.format(outside))
            if target:
                entry.type, entry.linkname = tarfile.SYMTYPE, target.format(outside)
            archive.addfile(entry, io.BytesIO())
    assert check(lanner, "data.tar", expect=1).codes == ["unsafe-archive"]
    assert not list(tmp_path.rglob("out.txt"))


def test_archives_that_are_damaged_or_past_the_limit(lanner, tmp_path):
    shutil.make_archive(tmp_path / "whole", "zip", write_voc(tmp_path / "data", scenes()))
    content = (tmp_path / "whole.zip").read_bytes()
    for damaged in content[:-5000], content[:50_000] + bytes(9) + content[50_009:], b"":
        assert check(lanner, put(tmp_path / "bad.zip", damaged), expect=1).codes == ["bad-archive"]
    with (
        zipfile.ZipFile(tmp_path / "huge.zip", "w", zipfile.ZIP_DEFLATED, compresslevel=1) as archive,
        archive.open("a.jpg", "w") as file,
    ):
        for _ in range(17):
            file.write(bytes(2**26))
    assert check(lanner, "huge.zip", expect=1).codes == ["over-limit"]
    assert not [path for path in (tmp_path / "cache/unpacked").iterdir() if path.is_dir()]


def test_several_data_are_joined_by_the_names_of_their_classes(lanner, tmp_path, monkeypatch):
    parts = [
        scenes(1, stem="a{split}{index}"),
        scenes(2, ["ant", "dog"], stem="b{split}{index}"),
        scenes(3, counts=[("train", 3)], stem="c{index}"),
    ]
    write_coco(tmp_path / "day1", parts[0])
    shutil.make_archive(tmp_path / "day2", "zip", write_yolo(tmp_path / "unpacked", parts[1]))
    write_cvat(tmp_path / "day3", parts[2])
    found = read(lanner, "day1", "day2.zip", "day3")
    assert (found.objects, found.result.json["classes"]) == (
        expected([*parts[0], *parts[1], *parts[2]]),
        ["cat", "dog", "ant"],
    )
    assert (found.result.json["format"], found.result.codes) == ("coco+yolo+cvat", ["unshared-class"])
    assert lanner("convert", "day1", "day3", "--to", "coco", "--out", "day3/out", "--json", expect=1).codes == [
        "output-in-dataset"
    ]
    monkeypatch.setenv("LANNER_CACHE", str(tmp_path / "cache"))
    assert package.check([tmp_path / "day1", tmp_path / "day2.zip"], class_map={"ant": "cat"})["classes"] == [
        "cat",
        "dog",
    ]


def test_each_data_is_judged_by_itself_and_may_be_named_for_a_split(lanner, tmp_path):
    def write(name, made):
        shutil.rmtree(write_voc(tmp_path / name, made) / "ImageSets")

    write("train", scenes(counts=[("all", 40)]))
    write("val", scenes(counts=[("more", 4)]))
    assert counts(check(lanner, "train", "val/")) == {"train": (40, 80), "val": (4, 8)}
    write("sizes", [Scene("", f"s{i}", [("cat", 50, 40, 10, 10)]) for i in range(4)])
    assert "wrong-box-format" in check(lanner, "train", "sizes", expect=1).codes


def test_a_run_on_several_data_resumes_after_they_move_and_is_judged_on_its_own_split(lanner, tmp_path):
    write_voc(tmp_path / "old/day1", scenes(1, counts=[("train", 10)]))
    shutil.make_archive(
        tmp_path / "old/day2", "zip", write_yolo(tmp_path / "unpacked", scenes(2, counts=[("train", 10)]))
    )
    lanner("train", "old/day1", "old/day2.zip", "--out", "run", *QUICK, "--steps", 1)
    (tmp_path / "old").rename(tmp_path / "new")
    data, elsewhere = ("new/day1", "new/day2.zip"), {"LANNER_CACHE": str(tmp_path / "other")}
    assert lanner.json("train", *data, "--out", "run", "--steps", 2, "--extend", env=elsewhere)["steps"] == 2
    assert lanner("eval", "run", *data).stdout.startswith("4 images")
    assert (
        "--weights run"
        in lanner("train", "new/day1", "--out", "run", "--json", expect=1).diagnostic("dataset-changed")["help"]
    )


def photo(seed, shift=0):
    """Smooth, as photos are, with three objects. `shift` pans it by that many pixels."""
    rng = np.random.default_rng(seed)
    wide = Image.fromarray(rng.integers(0, 256, (6, 16, 3), np.uint8)).resize((640, 240), Image.Resampling.BICUBIC)
    corners = rng.integers((120, 20), (240, 160), (3, 2)).tolist()
    return wide.crop((shift, 0, shift + 320, 240)), [("cat", x - shift, y, x - shift + 60, y + 50) for x, y in corners]


def place(root, name, image, objects):
    put(root / f"{name}.xml", voc_xml(Scene("", name.split("/")[-1], objects), image.size))
    image.save(root / f"{name}.jpg", quality=60)


def copies_of(image, objects):
    width, _ = image.size
    yield image.resize((160, 120)), [(n, a / 2, b / 2, c / 2, d / 2) for n, a, b, c, d in objects]
    yield ImageEnhance.Brightness(image).enhance(0.6), objects
    yield ImageOps.mirror(image), [(n, width - c, b, width - a, d) for n, a, b, c, d in objects]
    yield image.transpose(Image.Transpose.ROTATE_90), [(n, b, width - c, d, width - a) for n, a, b, c, d in objects]
    yield image.crop((8, 6, 316, 236)), [(n, a - 8, b - 6, c - 8, d - 6) for n, a, b, c, d in objects]


def test_copies_in_two_splits_are_reported_and_nothing_else(lanner, tmp_path):
    root = tmp_path / "data"
    for seed in range(60):
        place(root, f"{'train' if seed < 50 else 'val'}/photo{seed}", *photo(seed))
    for seed in range(5):
        place(root, f"val/copy{seed}", *list(copies_of(*photo(seed)))[seed])
    place(root, "val/copy5", *photo(5, shift=5))
    place(root, "val/copy6", photo(6)[0].resize((300, 225)), [("cat", 5, 180, 40, 220)])
    # The same camera, and other objects.
    later = photo(7)[0]
    later.paste("white", (5, 200, 40, 235))
    place(root, "val/later", later, [("cat", 5, 200, 40, 235), ("cat", 60, 200, 90, 235)])
    for _ in "decoded", "from the cache":
        examples = check(lanner, root).diagnostic("near-duplicate-leak")["examples"]
        assert sorted((one["file"], one["excerpt"]) for one in examples) == [
            (f"data/val/copy{seed}.jpg", f"in val, is like train/photo{seed}.jpg of train") for seed in range(7)
        ]


def made_split(lanner, data, *options):
    shutil.rmtree(lanner.folder / "run", ignore_errors=True)
    result = lanner("train", data, "--out", "run", *QUICK, "--steps", 1, "--json", *options)
    return json.loads((lanner.folder / "run/dataset.json").read_text())["splits"], result


def test_a_made_split_keeps_copies_together_and_cuts_one_video_once(lanner, tmp_path):
    for seed in range(10):
        for index, copy in enumerate(copies_of(*photo(seed))):
            place(tmp_path / "copies", f"{index}-{seed}", *copy)
    splits, _ = made_split(lanner, "copies")
    assert (len(splits["val"]), len({name[2] for name in splits["val"]})) == (10, 2)
    for frame in range(20):
        place(tmp_path / "video", f"frame{frame}", *photo(0, shift=4 * frame))
    splits, result = made_split(lanner, "video")
    assert (set(splits["val"]), result.diagnostic("divided-scene")["count"]) == (
        {f"frame{n}.jpg" for n in range(16, 20)},
        20,
    )


def test_a_run_keeps_its_split_when_the_data_gets_one(lanner, tmp_path):
    root = write_voc(tmp_path / "data", scenes(counts=[("train", 10)]))
    before, _ = made_split(lanner, root)
    stems = [name.split("/")[1].removesuffix(".jpg") for split in ("val", "train") for name in before[split]]
    put(root / "ImageSets/Main/train.txt", "\n".join(stems[:7]))
    put(root / "ImageSets/Main/val.txt", "\n".join(stems[7:]))
    untouched = snapshot(root)
    for words in ("train", root, "--out", "run", "--steps", 2, "--extend"), ("eval", "run", root):
        assert lanner(*words, "--json").diagnostic("run-keeps-split")["count"] == 5
    assert (json.loads((tmp_path / "run/dataset.json").read_text())["splits"], snapshot(root)) == (before, untouched)
