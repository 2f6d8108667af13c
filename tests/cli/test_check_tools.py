"""The exports of labelling tools, and the layouts of public datasets."""

import math

import numpy as np
import pytest
from made_data import SIZE, Scene, check, counts, expected, picture, put, read, scenes
from pycocotools import mask as coco_mask
from tool_exports import (
    EXPORTS,
    brush_bytes,
    cvat_image,
    element,
    save,
    studio_box,
    studio_result,
    studio_task,
    table,
    via_image,
    vott_asset,
    write_csv,
    write_dota,
    write_kitti,
    write_open_images,
)

L_SHAPE = np.zeros(SIZE[::-1], np.uint8)
L_SHAPE[10:20, 30:33] = L_SHAPE[18:20, 30:42] = 1


@pytest.fixture
def root(tmp_path):
    return picture(tmp_path / "data" / "a.jpg").parent


def boxes_of(found):
    return [
        (item["name"], *np.round(item["bbox"], 1), bool(item["segmentation"]))
        for item in found.annotations
        if not item["iscrowd"]
    ]


def crowds_of(found):
    return {tuple(item["bbox"]) for item in found.annotations if item["iscrowd"]}


@pytest.mark.parametrize("name", EXPORTS)
def test_an_export_gives_its_objects_and_splits(lanner, tmp_path, name):
    made = scenes(names=["cat", "dog, big"] if name not in ("kitti", "dota") else ["cat", "big dog"])
    found = read(lanner, EXPORTS[name](tmp_path / "data", made))
    assert (found.result.json["format"], found.objects) == (name, expected(made))
    assert found.result.codes == (["unused-field"] if name == "panoptic" else [])
    assert all(bool(item["segmentation"]) == (name == "panoptic") for item in found.annotations)


def test_cvat_shapes(lanner, root):
    runs = [0, *[3, 9] * 8, 24]
    shapes = [
        element("box", label="cat", xtl=10, ytl=20, xbr=40, ybr=30, rotation=90),
        element("ellipse", label="cat", cx=60, cy=30, rx=10, ry=4, rotation=90),
        element("polygon", label="dog", points="1,1;9,1;5,7", group_id=3),
        element("polygon", label="dog", points="21,1;29,1;25,9", group_id=3),
        element("mask", label="dog", rle=", ".join(map(str, runs)), left=30, top=10, width=12, height=10),
        element("box", element("attribute", "true", name="ignore"), label="cat", xtl=0, ytl=50, xbr=9, ybr=60),
        element("polyline", label="cat", points="1,1;9,1"),
        element("tag", label="night"),
    ]
    file = put(root / "annotations.xml", element("annotations", cvat_image("a.jpg", shapes)))
    found = read(lanner, root)
    assert boxes_of(found) == [
        ("cat", 20, 10, 10, 30, False),
        ("cat", 56, 20, 8, 20, True),
        ("dog", 1, 1, 28, 8, True),
        ("dog", 30, 10, 12, 10, True),
    ]
    assert (coco_mask.decode(found.annotations[3]["segmentation"]) == L_SHAPE).all()
    assert crowds_of(found) == {(0, 50, 9, 10)}
    assert {"skipped-shape", "unused-field"} <= set(found.result.codes)
    put(file, file.read_text().replace(", 24", ", 25"))
    assert check(lanner, root, expect=1).diagnostic("bad-record")["examples"][0]["line"] == 5


def test_cvat_tracks(lanner, tmp_path):
    for frame in range(4):
        picture(tmp_path / f"data/images/frame_{frame:06}.PNG")
    boxes = [
        element("box", frame=frame, outside=int(frame == 2), xtl=frame, ytl=5, xbr=30, ybr=25) for frame in range(3)
    ]
    put(tmp_path / "data/annotations.xml", element("annotations", element("track", "".join(boxes), id=0, label="cat")))
    found = read(lanner, tmp_path / "data")
    assert found.objects == [("train", f"frame_00000{frame}", "cat", frame, 5, 30, 25) for frame in (0, 1)]
    assert counts(found.result) == {"train": (4, 2)}


def test_label_studio_regions(lanner, root):
    corners = {"x": 25, "y": 25, "width": 25, "height": 25}
    results = [
        studio_box("cat", 40, 10, 70, 20, rotation=90),
        studio_result("polygonlabels", "cat", points=[[0, 0], [50, 0], [25, 50]]),
        studio_result("ellipselabels", "cat", x=50, y=50, radiusX=12.5, radiusY=12.5),
        studio_result("brushlabels", "dog", format="rle", rle=brush_bytes(L_SHAPE * 255)),
        studio_result("rectangle", None, **corners) | {"id": "r"},
        studio_result("labels", "dog", **corners) | {"id": "r"},
        studio_result("keypointlabels", "dog", x=95, y=95, width=0.2),
        {"type": "choices", "value": {"choices": ["night"]}},
    ]
    wrong = [{"result": [studio_box("bird", 1, 1, 9, 9)]}]
    task = studio_task("a.jpg", results, predictions=wrong)
    task["annotations"] += [wrong[0] | {"was_cancelled": True}]
    put(root / "project.json", [task, studio_task(picture(root / "b.jpg").name, [], annotations=[])])
    found = read(lanner, root)
    assert boxes_of(found) == [
        ("cat", 30, 10, 10, 30, False),
        ("cat", 0, 0, 48, 32, True),
        ("cat", 36, 24, 24, 16, True),
        ("dog", 30, 10, 12, 10, True),
        ("dog", 24, 16, 24, 16, False),
    ]
    assert (coco_mask.decode(found.annotations[3]["segmentation"]) == L_SHAPE).all()
    assert counts(found.result) == {"train": (1, 5)}
    assert {"unfinished-image", "loose-point", "guessed-image"} <= set(found.result.codes)
    assert found.result.diagnostic("unused-field")["count"] == 2


def test_label_studios_short_export(lanner, root):
    result = studio_box("cat", 12, 16, 36, 32)
    put(
        root / "min.json",
        [{"image": "/data/local-files/?d=x%5Ca.jpg", "id": 1, "label": [result.pop("value") | result]}],
    )
    assert boxes_of(read(lanner, root)) == [("cat", 12, 16, 24, 16, False)]


def short_record(task, annotation, *results, **tools):
    """As JSON-MIN has it: one for each annotation, the newest first, and one with nulls for a task that has none."""
    tools |= {"label": results} if results else {}
    size = {"original_width": 96, "original_height": 64}
    regions = {name: [one["value"] | size for one in own] for name, own in tools.items()}
    time = annotation and f"2024-05-0{annotation}T10:00:00Z"
    facts = {"annotator": annotation and 1, "annotation_id": annotation, "created_at": time, "lead_time": None}
    return {"image": f"{task}.jpg", "id": ord(task)} | regions | facts


@pytest.mark.parametrize("order", [1, -1])
def test_the_short_export_has_one_annotation_a_task_and_no_unlabelled_task(lanner, root, order):
    for name in "bcd":
        picture(root / f"{name}.jpg")
    named = studio_box("dog", 24, 16, 48, 32)
    bare = {"value": {key: value for key, value in named["value"].items() if key != "rectanglelabels"}}
    records = [
        short_record("a", 5, studio_box("cat", 12, 16, 36, 32)),
        short_record("a", 2, studio_box("cat", 13, 17, 35, 31)),
        short_record("b", None),
        short_record("c", 3),
        short_record("d", 4, named, box=[bare]),
    ]
    found = read(lanner, put(root / "min.json", records[::order]))
    assert found.objects == [("train", "a", "cat", 12, 16, 36, 32), ("train", "d", "dog", 24, 16, 48, 32)]
    assert counts(found.result) == {"train": (3, 2)}
    assert [found.result.diagnostic(code)["count"] for code in ("several-annotations", "unfinished-image")] == [1, 1]


def test_a_short_export_is_known_though_its_ends_are_unlabelled(lanner, root):
    waiting = [short_record("b", None) | {"id": index} for index in range(400)]
    put(root / "min.json", [*waiting, short_record("a", 1, studio_box("cat", 12, 16, 36, 32)), *waiting])
    assert counts(check(lanner, root)) == {"train": (1, 1)}


@pytest.mark.parametrize("is_short", [False, True])
@pytest.mark.parametrize("lost", [["x"], ["height"], ["x", "y", "width", "height"]])
def test_a_rectangle_that_has_lost_numbers_is_reported(lanner, root, lost, is_short):
    results = [studio_box("cat", 12, 16, 36, 32), studio_box("cat", 1, 1, 9, 9)]
    results[1]["value"] |= dict.fromkeys(lost)
    put(root / "export.json", [short_record("a", 1, *results) if is_short else studio_task("a.jpg", results)])
    assert {"non-finite-box", "too-much-discarded"} <= set(check(lanner, root, expect=1).codes)


def test_via_shapes_and_the_attribute_that_is_the_class(lanner, root):
    shapes = [
        {"name": "ellipse", "cx": 60, "cy": 30, "rx": 10, "ry": 4, "theta": math.pi / 2},
        {"name": "circle", "cx": 20, "cy": 30, "r": 5},
        {"name": "polygon", "all_points_x": [1, 9, 5], "all_points_y": [1, 1, 7]},
        {"name": "point", "cx": 3, "cy": 3},
    ]

    def write(attributes):
        options = {"region": {"animal": {"type": "dropdown", "options": {"1": "cat"}}}}
        put(
            root / "via.json",
            {
                "_via_img_metadata": via_image("a.jpg", [(one, attributes) for one in shapes]),
                "_via_attributes": options,
            },
        )
        return root

    wanted = [(56, 20, 8, 20, True), (15, 25, 10, 10, True), (1, 1, 8, 6, True)]
    for attributes, name in ({"animal": "1"}, "cat"), ({"class": {"dog": True}, "mood": "calm"}, "dog"), ({}, "object"):
        assert boxes_of(read(lanner, write(attributes))) == [(name, *box) for box in wanted]
    problem = check(lanner, write({"animal": "1", "mood": "calm"}), expect=1).diagnostic("which-attribute")
    assert problem["examples"][0]["excerpt"] == "animal, mood"


def test_votts_working_files(lanner, root):
    asset = vott_asset(Scene("", "a", [("cat", 1, 2, 11, 22)]))
    asset["regions"].append(
        {"type": "POLYGON", "tags": ["dog"], "points": [{"x": 1, "y": 1}, {"x": 9, "y": 1}, {"x": 5, "y": 7}]}
    )
    put(root / "0a1b-asset.json", asset)
    assert boxes_of(read(lanner, root)) == [("cat", 1, 2, 10, 20, False), ("dog", 1, 1, 8, 6, True)]


@pytest.mark.parametrize(
    "text",
    [
        "a.jpg,10,20,30,50,cat\nb.jpg,,,,,\n",
        '"image","xmin","ymin","xmax","ymax","label"\r\n"a.jpg",10,20,30,50,"cat"\r\nb.jpg,,,,,',
        "\ufeffFile Name;Class;X Min;Y Min;X Max;Y Max\na.jpg;cat;10,0;20,0;30,0;50,0\n;;;;;\nb.jpg\n",
        "label_name,bbox_x,bbox_y,bbox_width,bbox_height,image_name\ncat,10,20,20,30,a.jpg\n,,,,,b.jpg\n",
        ",path,cx,cy,w,h,label\n0,a.jpg,20,35,20,30,cat\n1,b.jpg,,,,,\n",
        "\ufeffsep=;\r\nimage;xmin;ymin;xmax;ymax;label\r\na.jpg;10;20;30;50;cat\r\nb.jpg;;;;;\r\n",
        '"sep=|"\na.jpg|10|20|30|50|cat\nb.jpg|||||\n',
        "Cats, day 1, by camera\n\nMay;2024\nimage;xmin;ymin;xmax;ymax;label\na.jpg;10;20;30;50;cat\nb.jpg\n",
        "Cats,,,,,\n,,,,,\na.jpg,10,20,30,50,cat\nb.jpg,,,,,\n",
    ],
)
def test_tables_of_boxes(lanner, root, text):
    picture(root / "b.jpg")
    found = read(lanner, put(root / "boxes.csv", text))
    assert (boxes_of(found), counts(found.result)) == ([("cat", 10, 20, 20, 30, False)], {"train": (2, 1)})


@pytest.mark.parametrize(
    ("row", "code"), [("val0.jpg,96,64,cat,1,2,x,4", "bad-record"), ('val0.jpg,96,64,"cat,1', "bad-csv")]
)
def test_a_faulty_row_of_a_table_is_named(lanner, tmp_path, row, code):
    file = write_csv(tmp_path / "data", scenes()) / "val_labels.csv"
    put(file, file.read_text() + row)
    assert check(lanner, "data", expect=1).diagnostic(code)["examples"][0]["line"] == 10


def test_a_title_hides_neither_scores_nor_a_faulty_first_row_nor_open_images(lanner, root):
    put(root / "boxes.csv", "Found\nimage,xmin,ymin,xmax,ymax,label,score\na.jpg,1,1,9,9,cat,0.5\n")
    assert "with scores" in check(lanner, root, expect=1).diagnostic("no-dataset")["message"]
    put(root / "boxes.csv", "a.jpg,1,x,9,9,cat\na.jpg,1,1,9,9,cat\n")
    assert check(lanner, root, expect=1).diagnostic("bad-record")["examples"][0]["line"] == 1
    other = write_open_images(root.with_name("other"), scenes())
    for file in other.rglob("*bbox.csv"):
        put(file, "sep=,\nBoxes\n" + file.read_text())
    assert read(lanner, other).objects == expected(scenes())


def test_open_images_groups_masks_and_images_that_were_not_downloaded(lanner, tmp_path):
    made = scenes()
    root = write_open_images(tmp_path / "data", made, {"IsGroupOf": 0})
    boxes = root / "annotations/val-annotations-bbox.csv"
    corners = [30 / 96, 42 / 96, 10 / 64, 20 / 64]
    rows = [
        ["val0", "", "/m/ca", 1, *corners, 0, 0],
        ["val0", "", "/m/do", 1, 0, 0.5, 0, 0.5, 0, 1],
        *[["far", "", "/m/ze", 1, 0, 1, 0, 1, 0, 0]] * 99,
    ]
    put(boxes, boxes.read_text() + table(rows))
    header = ["MaskPath", "ImageID", "LabelName", "BoxID", "BoxXMin", "BoxXMax", "BoxYMin", "BoxYMax"]
    put(
        root / "annotations/val-annotations-object-segmentation.csv",
        table([header, ["val0_m.png", "val0", "/m/ca", "x", *corners]]),
    )
    save(root / "masks/val/val0_m.png", np.kron(L_SHAPE, np.full((2, 2), 255, np.uint8)))
    found = read(lanner, root)
    assert found.objects == sorted([*expected(made), ("val", "val0", "cat", 30, 10, 42, 20)])
    assert [
        (coco_mask.decode(item["segmentation"]) == L_SHAPE).all() for item in found.annotations if item["segmentation"]
    ] == [True]
    assert (crowds_of(found), found.result.diagnostic("absent-images")["count"]) == ({(0, 0, 48, 32)}, 99)


def test_kitti_with_two_cameras_and_regions_to_ignore(lanner, tmp_path):
    root = write_kitti(tmp_path / "data", scenes())
    for folder in "training/image_3", "testing/image_2":
        picture(root / folder / "val0.jpg")
    put(root / "ImageSets/test.txt", "val0\n")
    file = root / "training/label_2/val0.txt"
    put(file, file.read_text() + "DontCare -1 -1 -10 0 50 9 60 -1 -1 -1 -1000 -1000 -1000 -10\n")
    found = read(lanner, root)
    assert (found.objects, crowds_of(found)) == (expected(scenes()), {(0, 50, 9, 10)})
    assert found.annotations[40]["file"].read_bytes() == (root / "training/image_2/val0.jpg").read_bytes()
    put(file, "cat 0 0 0 1 2 3\n")
    assert check(lanner, root, expect=1).diagnostic("bad-record")["examples"][0]["file"].endswith("val0.txt")


def test_dotas_corners_give_the_rectangle_around_them(lanner, tmp_path):
    root = write_dota(tmp_path / "data", scenes(counts=[("train", 1)]))
    put(root / "train/labelTxt/train0.txt", "20 10 30 20 25 25 15 15 small-car 1\n")
    found = read(lanner, root)
    assert boxes_of(found) == [("small-car", 15, 10, 15, 15, True)]
    assert found.annotations[0]["obb"] == pytest.approx([22.5, 17.5, 200**0.5, 50**0.5, 45])
    assert "unused-field" in found.result.codes


def test_mot_sequences(lanner, tmp_path):
    for sequence in "train/MOT17-02", "val/street":
        for frame in 1, 2, 3:
            picture(tmp_path / "data" / sequence / f"img1/{frame:06}.jpg")
        put(
            tmp_path / "data" / sequence / "gt/gt.txt",
            "1,1,10,20,5,30,1,1,1\n2,1,12,20,5,30,1,1,0.5\n2,2,0,50,9,10,0,7,1\n",
        )
    put(tmp_path / "data/val/street/gt/labels.txt", "pedestrian\n")
    found = read(lanner, tmp_path / "data")
    assert found.objects == [
        (split, f"00000{n}", "pedestrian", 8 + 2 * n, 20, 13 + 2 * n, 50) for split in ("train", "val") for n in (1, 2)
    ]
    assert (crowds_of(found), counts(found.result)) == ({(0, 50, 9, 10)}, {"train": (3, 2), "val": (3, 2)})


def test_an_empty_cell_of_mot_does_not_shift_the_row(lanner, tmp_path):
    picture(tmp_path / "data/img1/000001.jpg")
    put(tmp_path / "data/gt/gt.txt", "1,1,10,20,5,30,1,1,1,\n1,2,,20,5,30,1,1,1\n")
    assert [one["line"] for one in check(lanner, "data", expect=1).diagnostic("bad-record")["examples"]] == [2]


@pytest.mark.parametrize("rest", [0, 900])
def test_damaged_panoptic_labels_do_not_give_way_to_their_pictures(lanner, tmp_path, rest):
    file = EXPORTS["panoptic"](tmp_path / "data", scenes(counts=[("train", 2)])) / "annotations/panoptic_train2017.json"
    put(file, file.read_text()[:rest])
    assert "bad-json" in check(lanner, "data", expect=1).codes


def test_cityscapes(lanner, tmp_path):
    ids = np.full(SIZE[::-1], 7, np.uint16)
    for split in "test", "train", "val":
        picture(tmp_path / f"data/leftImg8bit/{split}/ulm/{split}_000001_leftImg8bit.png")
        save(tmp_path / f"data/gtFine/{split}/ulm/{split}_000001_gtFine_instanceIds.png", ids)
        put(tmp_path / f"data/gtFine/{split}/ulm/{split}_000001_gtFine_polygons.json", {"imgHeight": 64, "objects": []})
        ids[L_SHAPE > 0], ids[30:40, 5:9], ids[30:40, 9:20], ids[50:60, 0:9] = 24000, 26000, 26001, 26
    found = read(lanner, tmp_path / "data")
    assert (
        boxes_of(found)
        == [("person", 30, 10, 12, 10, True), ("car", 5, 30, 4, 10, True), ("car", 9, 30, 11, 10, True)] * 2
    )
    assert (crowds_of(found), list(counts(found.result))) == ({(0, 50, 9, 10)}, ["train", "val"])
    assert "unused-file" not in found.result.codes


def test_cityscapes_polygons_hide_earlier_ones(lanner, tmp_path):
    drawn = [
        ("road", 0, 0, 96, 64),
        (" Car ", 10, 10, 50, 30),
        ("pole", 40, 0, 60, 64),
        ("person", 70, 5, 80, 25),
        ("cargroup", 0, 50, 9, 60),
    ]
    objects = [{"label": name, "polygon": [[a, b], [c, b], [c, d], [a, d]]} for name, a, b, c, d in drawn]
    picture(tmp_path / "data/leftImg8bit/train/ulm/ulm_1_leftImg8bit.png")
    put(
        tmp_path / "data/gtFine/train/ulm/ulm_1_gtFine_polygons.json",
        {"imgHeight": 64, "imgWidth": 96, "objects": objects},
    )
    found = read(lanner, "data")
    assert (boxes_of(found), crowds_of(found)) == (
        [("car", 10, 10, 30, 20, True), ("person", 70, 5, 10, 20, True)],
        {(0, 50, 9, 10)},
    )


@pytest.mark.parametrize(
    ("name", "content", "title", "advice"),
    [
        ("train.json", [{"file_name": "a.jpg", "annotations": []}], "detectron2", "convert_to_coco_json"),
        ("a.jpg.json", {"objects": [{"classTitle": "cat"}]}, "Supervisely", "export COCO"),
        ("via.csv", "filename,region_shape_attributes\n", "VIA CSV", "JSON"),
        ("train.tfrecord", b"\0\1", "TFRecord", "export COCO"),
    ],
)
def test_a_format_that_is_not_read_is_named_with_what_to_do(lanner, root, name, content, title, advice):
    put(root / name, content)
    problem = check(lanner, root, expect=1).diagnostic("no-dataset")
    assert (title in problem["message"], advice in problem["help"], problem["examples"][0]["file"]) == (
        True,
        True,
        str(root / name),
    )
