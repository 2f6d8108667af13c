"""Keypoints are read from each tool, joined by name, and written so that they read back the same."""

import hashlib
import json

import numpy as np
import pytest
from few_scenes import edit_all, excerpts
from made_data import SIZE, check, expected, labelme_document, picture, put, read, shape, write_coco
from PIL import Image
from pose_exports import (
    EDGES,
    POINTS,
    POSE_EXPORTS,
    boxes_of,
    cvat_skeleton,
    cvat_skeleton_labels,
    posed_scenes,
    write_coco_poses,
    write_yolo_poses,
)
from tool_exports import element, write_cvat_shapes

MADE = posed_scenes()


def skeletons_in(result):
    return result.json["details"].get("skeletons", {})


def poses_in(found):
    """In the order of the files."""
    skeletons = skeletons_in(found.result)
    poses = {}
    for item in found.annotations:
        names = skeletons.get(item["name"], {"names": []})["names"]
        triples = np.reshape(item.get("keypoints", []), (-1, 3)).round(2).tolist()
        points = {name: tuple(point) for name, point in zip(names, triples, strict=True) if point[2]}
        poses.setdefault(item["file"].stem, []).append(points)
    return poses


def poses_of(made):
    return {scene.stem: [item[5] for item in scene.objects] for scene in made}


def edit_coco(root, change, pattern="*.json"):
    for file in root.rglob(pattern):
        document = json.loads(file.read_text())
        change(document)
        put(file, document)
    return root


def with_settings(root, text):
    return put(root / "data.yaml", (root / "data.yaml").read_text() + text).parent


@pytest.mark.parametrize(
    ("name", "options"),
    [
        *[(name, {}) for name in POSE_EXPORTS],
        ("yolo", {"values": 2}),
        ("label-studio", {"grouped": False}),
        ("labelme", {"grouped": False}),
    ],
)
def test_each_tools_points_are_read(lanner, tmp_path, name, options):
    made = posed_scenes(1, hides=name != "label-studio" and "values" not in options)
    found = read(lanner, POSE_EXPORTS[name](tmp_path / "data", made, **options))
    assert (found.result.json["format"], found.result.json["task"]) == (name, "keypoints")
    assert (found.objects, poses_in(found)) == (expected(boxes_of(made)), poses_of(made))
    assert [code for code in found.result.codes if "mirror" not in code] == []
    skeletons = skeletons_in(found.result)
    assert {name: sorted(one["names"]) for name, one in skeletons.items()} == {n: sorted(POINTS[n]) for n in EDGES}
    assert {sigma for one in skeletons.values() for sigma in one["sigmas"]} == {0.05}
    if name in ("coco", "cvat"):
        assert {name: (np.array(one["edges"]) + 1).tolist() for name, one in skeletons.items()} == EDGES
    counted = found.result.json["details"]["splits"]["train"]
    trained = [item[5] for scene in made if scene.split == "train" for item in scene.objects]
    assert (counted["poses"], counted["keypoints"]) == (sum(map(bool, trained)), sum(map(len, trained)))


@pytest.mark.parametrize("to", ["coco", "yolo", "labelme"])
@pytest.mark.parametrize("seed", [2, 3])
def test_points_read_back_the_same(lanner, tmp_path, to, seed):
    def describe(document):
        document["categories"][1] |= {"sigmas": [0.01, 0.02, 0.03, 0.04], "flip_idx": [0, 1, 3, 2]}

    made = posed_scenes(seed)
    root = edit_coco(write_coco_poses(tmp_path / "data", made), describe, "*train*.json")
    written = lanner("convert", root, "--to", to, "--out", "copy", "--json")
    found = read(lanner, "copy")
    assert (found.objects, poses_in(found)) == (expected(boxes_of(made)), poses_of(made))
    assert skeletons_in(found.result) == skeletons_in(written)
    assert skeletons_in(written)["kite"]["sigmas"] == [0.01, 0.02, 0.03, 0.04]
    assert not {"lost-shapes", "lost-areas", "unused-field"} & {*written.codes, *found.result.codes}


@pytest.mark.parametrize("to", ["cvat", "label-studio"])
def test_labelling_tools_get_each_point_on_its_own_object(lanner, tmp_path, to):
    written = lanner("convert", write_coco_poses(tmp_path / "data", MADE), "--to", to, "--out", "copy", "--json")
    found, wanted = read(lanner, "copy"), poses_of(MADE)
    if to == "cvat":
        for name, skeleton in skeletons_in(found.result).items():
            assert [skeleton[key] == skeletons_in(written)[name][key] for key in ("names", "edges")] == [True] * 2
    else:  # which has no hidden points
        shown = lambda pose: {name: (x, y, 2) for name, (x, y, _) in pose.items()}  # noqa: E731
        wanted = {stem: list(map(shown, poses)) for stem, poses in wanted.items()}
    assert (found.objects, poses_in(found)) == (expected(boxes_of(MADE)), wanted)


def test_what_a_format_cannot_hold_is_named(lanner, tmp_path):
    def state_areas(document):
        for item in document["annotations"]:
            item["area"] = 20

    root = edit_coco(write_coco_poses(tmp_path / "data", MADE, masks=True), state_areas)
    assert {item["area"] for item in read(lanner, root).annotations} == {20}
    assert "keypoints" in excerpts(lanner("convert", root, "--to", "voc", "--out", "voc", "--json"), "lost-shapes")
    written = lanner("convert", root, "--to", "yolo", "--out", "yolo", "--json")
    assert ("masks" in excerpts(written, "lost-shapes"), "lost-areas" in written.codes) == (True, True)
    for item in read(lanner, "yolo").annotations:
        share = 0.53 if item.get("num_keypoints") else 1
        assert item["area"] == pytest.approx(share * item["bbox"][2] * item["bbox"][3], 1e-4)


@pytest.mark.parametrize("name", POSE_EXPORTS)
def test_the_task_can_be_boxes(lanner, tmp_path, name):
    found = read(lanner, POSE_EXPORTS[name](tmp_path / "data", MADE), "--task", "boxes")
    assert (found.result.json["task"], found.objects, found.result.codes) == ("boxes", expected(boxes_of(MADE)), [])
    assert not any("keypoints" in item for item in found.annotations)
    assert "no-keypoints" in check(lanner, found.folder, "--task", "keypoints", expect=1).codes


def test_cocos_people(lanner, tmp_path):
    """All have masks, and half have points, in files beside those of the instances."""
    parts = ["eye", "ear", "shoulder", "elbow", "wrist", "hip", "knee", "ankle"]
    names = ["nose", *(f"{side}_{part}" for part in parts for side in ("left", "right"))]

    def outline(_, document):
        for item in document["annotations"]:
            del item["segmentation"][0][:2]

    def add_points(split, document):
        outline(split, document)
        for category in document["categories"]:
            category["keypoints"] = names
        for item in document["annotations"]:
            item["keypoints"] = [*item["bbox"][:2], item["id"] % 2] + [0] * 48

    root = write_coco(tmp_path / "data", boxes_of(MADE), add_points, True, "annotations/person_keypoints_{}2017.json")
    result = check(lanner, root)
    assert (result.json["task"], "--task masks" in result.diagnostic("other-shapes")["help"]) == ("keypoints", True)
    assert skeletons_in(result)["pin"]["sigmas"][:6] == [0.026, 0.025, 0.025, 0.035, 0.035, 0.079]
    result = check(lanner, write_coco(root, boxes_of(MADE), outline, True))
    assert (result.json["task"], excerpts(result, "unused-file")[0]) == ("masks", "it is for --task keypoints")
    assert skeletons_in(check(lanner, root, "--task", "keypoints"))["pin"]["names"] == names


def test_a_row_of_the_wrong_length_is_named_with_its_remedy(lanner, tmp_path):
    root = write_yolo_poses(tmp_path / "data", MADE)
    edit_all(root, "data.yaml", lambda text: text.replace("[4, 3]", "[5, 3]"))
    assert "`kpt_shape: [4, 3]`" in check(lanner, root, expect=1).diagnostic("wrong-point-count")["help"]
    edit_all(root, "data.yaml", lambda text: text.replace("[5, 3]", "[4, 3]"))
    edit_all(root, "train3.txt", lambda text: text + "1 0.5 0.5 0.2 0.2 0.5 0.5 2\n")
    problem = check(lanner, root, expect=1).diagnostic("wrong-point-count")
    (example,) = problem["examples"]
    assert (example["file"].endswith("train3.txt"), example["line"], example["excerpt"]) == (True, 3, "8 values")
    assert ("17 values" in problem["message"], "zeros" in problem["help"]) == (True, True)
    check(lanner, root, "--task", "boxes")


@pytest.mark.parametrize(("keypoints", "status"), [([5, 5, 2], 1), ([5, 5, 6, 6], 1), ([9, 9, 2] + [0] * 30, 0)])
def test_a_record_of_the_wrong_length_is_refused_unless_it_is_padded(lanner, tmp_path, keypoints, status):
    root = write_coco_poses(tmp_path / "data", MADE)
    edit_coco(root, lambda document: document["annotations"][1].update(keypoints=keypoints))
    assert ("wrong-point-count" in check(lanner, root, expect=status).codes) == bool(status)


@pytest.mark.parametrize(
    ("settings", "code", "status"),
    [
        ("flip_idx: [1, 2, 0, 3]", "bad-skeleton", 0),
        ("flip_idx: [1, 0]", "bad-skeleton", 0),
        ("flip_idx: [1, 2, 3, 4]", "bad-skeleton", 0),
        ("kpt_oks_sigmas: [0.1, 0.1, 0, 0.1]", "bad-skeleton", 0),
        ("skeleton: [[1, 5]]", "bad-skeleton", 0),
        ("  0: [a, b, c, d, e]", "bad-yaml", 1),
        ("  0: [a]\n  1: [a]", "wrong-point-count", 1),
    ],
)
def test_settings_that_do_not_fit_the_points(lanner, tmp_path, settings, code, status):
    root = with_settings(write_yolo_poses(tmp_path / "data", MADE), settings)
    assert code in check(lanner, root, expect=status).codes


def test_shared_sigmas_serve_a_class_with_fewer_points(lanner, tmp_path):
    root = with_settings(write_yolo_poses(tmp_path / "data", MADE), "kpt_oks_sigmas: [0.1, 0.2, 0.3, 0.4]")
    assert skeletons_in(check(lanner, root))["pin"]["sigmas"] == [0.1, 0.2]


def test_several_data_are_joined_by_the_points_names(lanner, tmp_path):
    others = posed_scenes(4)
    for scene in others:
        scene.stem += "b"
    roots = POSE_EXPORTS["labelme"](tmp_path / "a", MADE), write_yolo_poses(tmp_path / "b", others)
    found = read(lanner, *roots)
    assert poses_in(found) == poses_of(MADE + others)
    assert skeletons_in(found.result)["kite"]["names"] == POINTS["kite"]
    edit_all(roots[1], "data.yaml", lambda text: text[: text.index("kpt_names")])
    assert "4 unnamed points" in excerpts(check(lanner, *roots, expect=1), "skeleton-conflict")[0]
    check(lanner, *roots, "--task", "boxes")


def test_classes_merge_where_one_has_all_the_points(lanner, tmp_path):
    root = write_coco_poses(tmp_path / "data", MADE)
    assert "head, tip" in excerpts(check(lanner, root, "--class-map", "pin=kite", expect=1), "skeleton-conflict")[0]
    assert poses_in(read(lanner, root, "--class-map", "kite=ball")) == poses_of(MADE)
    edit_all(root, "*.json", lambda text: text.replace('"head"', '"tail"').replace('"tip"', '"top"'))
    found = read(lanner, root, "--class-map", "pin=kite")
    renamed = json.dumps(poses_of(MADE)).replace("head", "tail").replace("tip", "top")
    assert json.loads(json.dumps(poses_in(found))) == json.loads(renamed)
    assert "unshared-points" in found.result.codes


def test_a_skeleton_alone_gets_a_box(lanner, tmp_path):
    made = [scene for scene in MADE if all(item[5] for item in scene.objects)]
    root = write_cvat_shapes(
        tmp_path / "data", made, lambda _, item: cvat_skeleton(item[0], item[5], label=item[0]), cvat_skeleton_labels()
    )
    found = read(lanner, root)
    assert (poses_in(found), "boxed-points" in found.result.codes) == (poses_of(made), True)
    for item in found.annotations:
        places = np.reshape(item["keypoints"], (-1, 3))
        places = places[places[:, 2] > 0, :2]
        x, y, width, height = item["bbox"]
        corners = np.clip([places.min(0) - 4, places.max(0) + 4], 0, SIZE)
        assert [x, y, x + width, y + height] == pytest.approx(corners.ravel())
    assert read(lanner, root, "--task", "boxes").objects == found.objects


def test_a_tracks_skeleton_is_gone_where_all_its_joints_are_outside(lanner, tmp_path):
    points = [{"head": (20, 20, 2), "tip": (30, 40, 1)}, {}]
    frames = "".join(cvat_skeleton("pin", own, frame=frame) for frame, own in enumerate(points))
    track = element("track", frames, id=0, label="pin")
    put(tmp_path / "data/annotations.xml", element("annotations", cvat_skeleton_labels() + track))
    for frame in 0, 1:
        picture(tmp_path / f"data/images/frame_00000{frame}.png")
    assert poses_in(read(lanner, "data")) == {"frame_000000": points[:1]}


def one_picture(root, shapes):
    return put(picture(root / "a.jpg").with_suffix(".json"), labelme_document("a", shapes)).parent


def test_a_point_of_no_one_object_is_named(lanner, tmp_path):
    shapes = [shape("pin", "rectangle", [[x, 10], [x + 30, 40]]) for x in (10, 30)]
    shapes += [shape("tip", "point", [place]) for place in ([15, 20], [35, 20], [90, 60], [16, 21])]
    found = read(lanner, one_picture(tmp_path / "data", shapes))
    assert poses_in(found) == {"a": [{"tip": (15, 20, 2)}, {}]}
    reasons = ["in several objects", "in no object", "its object has one of that name"]
    assert excerpts(found.result, "loose-point") == [f"tip: {reason}" for reason in reasons]


def test_a_misspelt_point_is_named(lanner, tmp_path):
    root = POSE_EXPORTS["labelme"](tmp_path / "data", MADE)
    file = next(file for file in sorted(root.rglob("*.json")) if '"knot"' in file.read_text())
    put(file, file.read_text().replace('"knot"', '"knto"'))
    assert excerpts(check(lanner, root), "rare-point")[0].startswith('"knto" of kite, in 1 of')


def test_a_damaged_drawing_of_a_skeleton_is_named(lanner, tmp_path):
    root = POSE_EXPORTS["cvat"](tmp_path / "data", MADE)
    edit_all(root, "*.xml", lambda text: text.replace("&lt;/line&gt;", "", 1))
    assert "<svg> of kite" in excerpts(check(lanner, root), "bad-skeleton")[0]


def test_objects_in_one_box_differ_by_their_points(lanner, tmp_path):
    shapes = []
    for group, x in enumerate((15, 25, 25)):
        shapes.append(shape("pin", "rectangle", [[10, 10], [40, 40]], group_id=group))
        shapes += [shape(name, "point", [[x, 20]], group_id=group) for name in ("10", "9")]
    found = read(lanner, one_picture(tmp_path / "data", shapes))
    assert [item["keypoints"][0] for item in found.annotations] == [15, 25]
    assert skeletons_in(found.result)["pin"]["names"] == ["9", "10"]


def test_points_in_another_unit_than_their_boxes_are_refused(lanner, tmp_path):
    def normalise(document):
        for item in document["annotations"]:
            item["keypoints"] = (np.reshape(item["keypoints"], (-1, 3)) / [*SIZE, 1]).ravel().tolist()

    result = check(lanner, edit_coco(write_coco_poses(tmp_path / "data", MADE), normalise), expect=1)
    assert {"unusable-points", "too-much-discarded"} <= set(result.codes)


def test_points_follow_a_picture_that_was_resized_or_is_turned(lanner, tmp_path):
    shapes = [shape("pin", "rectangle", [[10, 10], [40, 40]]), shape("tip", "point", [[15, 20]])]
    root = one_picture(tmp_path / "data", shapes)
    picture(root / "a.jpg", (192, 32))
    assert poses_in(read(lanner, root, "--rescale-labels")) == {"a": [{"tip": (30, 10, 2)}]}
    exif = Image.Exif()
    exif[0x0112] = 6
    picture(root / "a.jpg", SIZE[::-1], exif=exif)
    found = read(lanner, root)
    assert (poses_in(found), Image.open(found.annotations[0]["file"]).size) == ({"a": [{"tip": (15, 20, 2)}]}, SIZE)


def test_previews_show_the_points(lanner, tmp_path):
    root = write_coco_poses(tmp_path / "data", MADE)
    pictures = [
        [
            (tmp_path / file).read_bytes()
            for file in check(lanner, root, "--preview", task, "--task", task).json["previews"]
        ]
        for task in ("keypoints", "boxes")
    ]
    assert pictures[0] != pictures[1]


def test_corrections_keep_the_points_that_still_fit(lanner, tmp_path):
    shapes = []
    for x, name, point in (0, "pin", "tip"), (20, "pin", "tip"), (40, "pin", "tip"), (60, "kite", "top"):
        shapes += [shape(name, "rectangle", [[x, 10], [x + 10, 20]]), shape(point, "point", [[x + 5, 15]])]
    root = one_picture(tmp_path / "data", shapes)
    changes = [
        {"kind": "misplaced", "bbox": [0, 10, 10, 10], "suggested_bbox": [0, 10, 16, 20]},
        {"kind": "misplaced", "bbox": [20, 10, 10, 10], "suggested_bbox": [20, 40, 10, 10]},
        {"kind": "wrong-class", "bbox": [40, 10, 10, 10], "suggested_class": "kite"},
        {"kind": "missing", "bbox": [80, 10, 10, 10]},
    ]
    suspects = [{"file": str(root / "a.jpg"), "class": "pin", "accepted": True} | one for one in changes]
    found = read(lanner, root, "--apply", put(tmp_path / "decisions.json", {"suspects": suspects}))
    assert poses_in(found) == {"a": [{"tip": (5, 15, 2)}, {"tip": (25, 45, 2)}, {}, {"top": (65, 15, 2)}, {}]}
    assert found.result.diagnostic("corrected-without-shape")["count"] == 2


@pytest.mark.parametrize(("x", "is_draft"), [(15.4, True), (18, False)])
def test_moving_a_point_corrects_a_draft(lanner, tmp_path, x, is_draft):
    shapes = [shape("pin", "rectangle", [[10, 10], [40, 40]]), shape("tip", "point", [[x, 20]])]
    root = one_picture(tmp_path / "data", shapes)
    content = int(hashlib.sha256((root / "a.jpg").read_bytes()).hexdigest()[:16], 16)
    drafted = {"content": content, "objects": [["pin", 10, 10, 40, 40, [15, 20]]]}
    put(root / "a.lanner-drafts", {"format_version": 1, "images": [drafted]})
    assert any(read(lanner, root).folder.glob("*.lanner-drafts")) == is_draft


def test_the_real_cows(lanner, shared_data):
    result = check(lanner, shared_data / "cows")
    assert (result.json["task"], result.json["details"]["splits"]["train"]["poses"]) == ("keypoints", 298)
    assert len(skeletons_in(result)["cow"]["names"]) == 20
