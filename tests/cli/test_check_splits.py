"""The user's own split is kept."""

import pytest
from few_scenes import FEW, UNSPLIT
from made_data import (
    WRITERS,
    check,
    counts,
    expected,
    put,
    read,
    scenes,
    write_coco,
    write_labelme,
    write_yolo,
)


@pytest.mark.parametrize(
    ("name", "line"),
    [
        ("ImageSets/Main/cat_{}.txt", "{} -1"),
        ("{}.txt", "./JPEGImages/{0}.jpg ./Annotations/{0}.xml"),
        ("splits/{}_list.csv", "{}.jpg"),
    ],
)
@pytest.mark.parametrize("format_name", ["voc", "coco", "labelme"])
def test_lists_give_the_split_in_any_format(lanner, tmp_path, format_name, name, line):
    made = [type(scene)("all", f"p{index}", scene.objects) for index, scene in enumerate(FEW)]
    root = WRITERS[format_name](tmp_path / "data", made)
    for split, group in ("train", made[2:]), ("val", made[:2]):
        put(
            root / name.format(split),
            "# the first batch\n" + "".join(line.format(scene.stem) + "\n" for scene in group),
        )
        for scene in group:
            scene.split = split
    assert read(lanner, root).objects == expected(made)


@pytest.mark.parametrize("by_field", [False, True])
def test_one_coco_file_whose_images_have_splits(lanner, tmp_path, by_field):
    def mark(_, document):
        for image, scene in zip(document["images"], FEW, strict=True):
            image |= {"split": scene.split} if by_field else {}

    root = write_coco(tmp_path / "data", UNSPLIT, mark, labels="labels.json", images="pictures")
    for scene in FEW if not by_field else ():
        (root / scene.split).mkdir(exist_ok=True)
        (root / f"pictures/{scene.stem}.jpg").rename(root / scene.split / f"{scene.stem}.jpg")
    assert read(lanner, root).objects == expected(FEW)


@pytest.mark.parametrize("folder", ["archive", "another"])
def test_a_dataset_beside_the_settings_does_not_join(lanner, tmp_path, folder):
    root = write_yolo(tmp_path / "data", FEW[:4])
    write_yolo(root / folder, scenes(names=["ant", "bee"], counts=[("val", 2)]))
    for data in root, root / "data.yaml":
        assert read(lanner, data).objects == expected(FEW[:4])
    assert {"folder-passed-over", "unused-labels"} & set(check(lanner, root).codes)


def test_a_backup_does_not_join_in_any_format(lanner, tmp_path):
    root = write_labelme(tmp_path / "data", FEW[:4])
    write_labelme(root / "labels_backup", FEW[4:])
    result = check(lanner, root)
    assert (counts(result), result.diagnostic("folder-passed-over")["count"]) == ({"train": (4, 8)}, 1)
