import shutil

import pytest
from made_data import check, counts, expected, picture, put, read, scenes, write_yolo, yolo_rows

NAMES = "names: [cat, dog]\n"


@pytest.fixture
def root(tmp_path):
    return write_yolo(tmp_path / "images" / "data", scenes())


@pytest.mark.parametrize(
    "settings",
    [
        "path: ../datasets/data\ntrain: images/train\nvalid: images/val\nnames:\n  1: dog\n  0: cat\n",
        "path: images\ntrain: [train]\nvalidation: val/\ntest:\n" + NAMES,
        "train: ../images/train\nval: ../images/val\n" + NAMES,
        "train: data/images/train\nval: /content/drive/pets/images/val\nis_coco: false\n" + NAMES,
        "train: C:\\pets\\images\\train\nval: .\\images\\val\n" + NAMES,
        "train: train.txt\nval: val.txt\ndownload: touch ran\n" + NAMES,
        NAMES,
    ],
)
def test_paths_in_data_yaml(lanner, root, settings):
    for split in ("train", "val"):
        lines = [f"./images/{split}/{scene.stem}.jpg" for scene in scenes() if scene.split == split]
        put(root / f"{split}.txt", "\ufeff" + "\r\n\r\n".join(lines))
    assert read(lanner, put(root / "data.yaml", settings)).objects == expected(scenes())
    assert not list(lanner.folder.rglob("ran"))


@pytest.mark.parametrize(
    ("images", "labels", "names"),
    [
        ("{}/images", "{}/labels", "classes.txt"),
        ("{}", "{}", "train/_darknet.labels"),
        ("img/{}", "labels/{}", "obj.names"),
    ],
)
def test_layouts_without_yaml(lanner, tmp_path, images, labels, names):
    root = write_yolo(tmp_path / "data", scenes(), images, labels, settings=False)
    put(root / names, "cat\ndog\n")
    found = read(lanner, root)
    assert (found.objects, found.result.codes) == (expected(scenes()), [])


def test_darknet(lanner, tmp_path):
    root = write_yolo(tmp_path / "data", scenes(), "obj", "obj", settings=False)
    put(root / "obj.data", "classes = 2\ntrain = data/train.txt\nvalid = data/test.txt\nnames = data/obj.names\n")
    put(root / "obj.names", "cat\ndog")
    for split, name in (("train", "train.txt"), ("val", "test.txt")):
        put(root / name, "".join(f"data/obj/{scene.stem}.jpg\n" for scene in scenes() if scene.split == split))
    assert read(lanner, root).objects == expected(scenes())


def test_each_folder_follows_its_own_classes_txt(lanner, root):
    (root / "data.yaml").unlink()
    put(root / "labels/train/classes.txt", "cat\ndog\n")
    put(root / "labels/val/classes.txt", "dog\ncat\n")
    for scene in scenes()[20:]:
        put(root / f"labels/val/{scene.stem}.txt", yolo_rows(scene, ["dog", "cat"]))
    found = read(lanner, root)
    assert (found.objects, found.result.codes) == (expected(scenes()), [])


def test_classes_without_names_are_numbered(lanner, root):
    put(root / "data.yaml", "train: images/train\nval: images/val\nnc: 3")
    assert check(lanner, root).json["classes"] == ["0", "1", "2"]
    put(root / "data.yaml", "train: images/train\nval: images/val\nnc: 3\n" + NAMES)
    assert check(lanner, root).codes == ["class-count-mismatch"]
    (root / "data.yaml").unlink()
    result = check(lanner, root)
    assert (result.json["classes"], result.codes) == (["0", "1"], ["unnamed-classes"])


@pytest.mark.parametrize(
    ("settings", "code"),
    [
        ("train: images/train\nval: images/eval\n" + NAMES, "split-not-found"),
        ("train: images/train\nval: valid/images\n" + NAMES, "split-not-found"),
        ("train: images/train\nnames: [cat, dog", "bad-yaml"),
        ("train: images/train\nnames: cat dog", "bad-yaml"),
        ("train: images/train\nnames: {0: cat, 0: dog}", "bad-yaml"),
        ("a0: &a0 [x, x]\n" + "".join(f"a{i + 1}: &a{i + 1} [*a{i}, *a{i}]\n" for i in range(40)), "over-limit"),
        ("names: &a [*a]", "over-limit"),
    ],
)
def test_faults_in_data_yaml(lanner, root, settings, code):
    put(root / "data.yaml", settings)
    assert check(lanner, root, expect=1).diagnostic(code)["examples"][0]["file"].endswith("data.yaml")


def test_rows_as_people_write_them(lanner, root):
    rows = [
        "1.0 0.25 0.5 0.25 0.5",
        "1\t0,25\t0,5\t0,25\t0,5",
        "1,0.25,0.5,.25,5e-1",
        "1 0.125 0.25 0.375 0.25 0.375 0.75",
    ]
    for index, row in enumerate(rows):
        put(root / f"labels/val/val{index}.txt", row)
    found = read(lanner, root)
    assert found.objects[40:] == [("val", f"val{index}", "dog", 12, 16, 36, 48) for index in range(4)]
    assert [bool(item["segmentation"]) for item in found.annotations[40:]] == [False, False, False, True]


def test_keypoints_are_read_with_a_warning_unless_the_yaml_declares_them(lanner, root):
    for file in root.rglob("*.txt"):
        file.write_text(file.read_text().replace("\n", " 0.5 0.5 2 0.4 0.4 2\n"))
    assert {"undeclared-rows", "points-off-box"} <= set(check(lanner, root).codes)
    put(root / "data.yaml", "train: images/train\nval: images/val\nkpt_shape: [2, 3]\n" + NAMES)
    found = read(lanner, root)
    assert (found.objects, "undeclared-rows" in found.result.codes) == (expected(scenes()), False)


@pytest.mark.parametrize(
    ("row", "code", "status"),
    [
        ("0 0.9 0.5 0.28 0.2", "clipped-box", 0),
        ("0 0.5 0.5 1.04 0.1 0.5 -0.01", "clipped-box", 0),
        ("0 0.5 0.5 1.8 0.2", "coordinate-out-of-range", 0),
        ("0 1.2 0.5 0.1 0.1", "outside-image", 0),
        ("0 nan 0.5 0.1 0.1", "non-finite-box", 0),
        ("0 0.1 0.1 0.2 0.2 0.1 0.1", "zero-area-box", 0),
        ("0 0.5 0.5 0.1 0.1 0.97", "bad-row", 1),
        ("0.5 0.5 0.5 0.1 0.1", "bad-row", 1),
        ("cat 0.5 0.5 0.1 0.1", "bad-row", 1),
    ],
)
def test_one_faulty_row_is_named(lanner, root, row, code, status):
    put(root / "labels/val/val1.txt", f"0 0.5 0.5 0.1 0.1\n\n{row}\n")
    example = check(lanner, root, expect=status).diagnostic(code)["examples"][0]
    assert (example["file"], example["line"]) == ("images/data/labels/val/val1.txt", 3)


@pytest.mark.parametrize(("row", "reading"), [("0 48 32 20 10", "pixels"), ("0 1.8 0.3 0.2 0.1", "wrong size")])
def test_values_that_are_not_normalised_are_refused_with_their_range(lanner, root, row, reading):
    for file in root.rglob("*.txt"):
        put(file, row)
    problem = check(lanner, root, expect=1).diagnostic("not-normalised")
    assert problem["message"].endswith(f"to {row.split()[1]}")
    assert reading in problem["help"]


def test_declared_empty_is_counted_apart_from_missing(lanner, root):
    put(root / "labels/train/train0.txt", "")
    for index in (1, 2):
        (root / f"labels/train/train{index}.txt").unlink()
    (root / "images/train/train3.jpg").unlink()
    result = check(lanner, root)
    assert counts(result)["train"] == (19, 32)
    assert [result.diagnostic(code)["count"] for code in ("empty-labels", "missing-label-file", "orphan-label")] == [
        1,
        2,
        1,
    ]
    assert counts(check(lanner, root, "--unlabelled", "skip"))["train"] == (17, 32)


def test_labels_that_cannot_be_found_show_the_paths_tried(lanner, root):
    shutil.move(root / "labels", root / "old" / "boxes")
    problem = check(lanner, root, expect=1).diagnostic("no-label-files")
    assert "train0.jpg" in problem["message"]
    assert problem["examples"][0]["file"] == "images/data/labels/train/train0.txt"


def test_two_images_for_one_label_file_are_refused(lanner, root):
    picture(root / "images/val/val0.png")
    assert "val0.png" in check(lanner, root, expect=1).diagnostic("ambiguous-image")["examples"][0]["excerpt"]


def test_a_folder_of_several_datasets_is_refused(lanner, root):
    shutil.copytree(root, root.with_name("other"))
    assert check(lanner, root.parent, expect=1).codes == ["several-datasets"]


def test_a_huge_label_file_is_refused_unread(lanner, root):
    with (root / "labels/val/val0.txt").open("wb") as file:
        file.truncate(2**36)
    assert check(lanner, root, expect=1).diagnostic("over-limit")["examples"][0]["file"].endswith("val0.txt")


@pytest.mark.parametrize("stale", ["/home/ann/training/data", "C:\\test run\\data", "{}/elsewhere/data"])
def test_a_stale_path_finds_the_folder_of_its_last_name(lanner, tmp_path, stale):
    write_yolo(tmp_path / "set/data", scenes(), settings=False)
    (tmp_path / "elsewhere/data").mkdir(parents=True)
    settings = f"path: {stale.format(tmp_path)}\ntrain: images/train\nval: images/val\nnames: [cat, dog]"
    assert read(lanner, put(tmp_path / "set/data.yaml", settings)).objects == expected(scenes())


def test_a_stale_path_does_not_lead_to_a_folder_without_labels(lanner, tmp_path):
    root = write_yolo(tmp_path / "set", scenes())
    shutil.copytree(root / "images", root / "data/images")
    put(root / "data.yaml", "path: /content/data\n" + (root / "data.yaml").read_text())
    assert read(lanner, root).objects == expected(scenes())
