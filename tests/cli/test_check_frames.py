"""Labels that name a frame by its number: MOT, and CVAT for video."""

import pytest
from made_data import check, counts, picture, put, read
from tool_exports import element


def lefts_by_picture(found):
    return {stem: left for _, stem, _, left, *_ in found.objects}


def write_mot(root, stems, rows, is_from_cvat):
    """`rows` are of a frame, the left of its box, and its visibility."""
    for stem in stems:
        picture(root / f"img1/{stem}.jpg")
    put(root / "gt/gt.txt", "".join(f"{frame},1,{left},20,5,30,1,1,{seen}\n" for frame, left, seen in rows))
    if is_from_cvat:
        put(root / "gt/labels.txt", "cat")
    return root


@pytest.mark.parametrize(
    ("is_from_cvat", "seen", "objects"),
    [(True, [1.0, 0.0], 2), (True, [0.0, 0.0], 2), (True, [0.4, 0], 1), (False, [1, 0], 1), (False, [0, 0], 2)],
)
def test_visibility_0_hides_an_object_only_where_it_is_measured(lanner, tmp_path, is_from_cvat, seen, objects):
    write_mot(tmp_path / "data", ["1"], [(1, 10, seen[0]), (1, 40, seen[1])], is_from_cvat)
    assert counts(check(lanner, "data")) == {"train": (1, objects)}


@pytest.mark.parametrize(
    ("is_from_cvat", "stems", "frames", "is_guess"),
    [
        (True, ["000000", "000001", "000002"], [0, 1, 2], False),
        (True, ["000000", "000001", "000002"], [None, 1, 2], False),
        (True, ["0", "5", "10"], [None, 5, 10], False),
        (True, ["20240131_0830", "20240131_0831"], [202401310830, 202401310831], False),
        (True, ["frame_000000", "frame_000001"], [1, 2], True),
        (True, ["shot10", "shot9"], [1, 2], True),
        (True, ["0", "1", "2"], [1, 2, 3], True),
        (False, ["0", "1", "2"], [0, 1, None], False),
        (False, ["0", "1", "2"], [1, 2, 3], True),
        (False, ["1", "2", "3"], [0, 1, 2], True),
        (False, ["shot9", "shot10"], [0, 1], True),
    ],
)
def test_each_mot_frame_finds_its_picture(lanner, tmp_path, is_from_cvat, stems, frames, is_guess):
    rows = [(frame, 10 + place, 1) for place, frame in enumerate(frames) if frame is not None]
    found = read(lanner, write_mot(tmp_path / "data", stems, rows, is_from_cvat))
    assert lefts_by_picture(found) == {stems[left - 10]: left for _, left, _ in rows}
    assert ("guessed-image" in found.result.codes) == is_guess


def cvat_task(size, mode="annotation", start=0, step=1, subset="default", id=1):
    facts = {"id": id, "size": size, "mode": mode, "subset": subset, "start_frame": start}
    facts["frame_filter"] = f"step={step}" if step > 1 else ""
    return element("task", "".join(element(tag, str(value)) for tag, value in facts.items()))


def cvat_track(frames, **more):
    boxes = [element("box", frame=n, outside=0, xtl=10 + i, ytl=5, xbr=30, ybr=25) for i, n in enumerate(frames)]
    return element("track", "".join(boxes), id=0, label="cat", **more)


def write_cvat_video(root, names, meta, tracks):
    for name in names:
        picture(root / f"images/{name}.jpg")
    put(root / "annotations.xml", element("annotations", element("meta", meta) + tracks))
    return root


@pytest.mark.parametrize(
    ("stems", "task", "frames"),
    [
        (["Pear", "apple10", "apple9"], cvat_task(3), [0, 1]),
        (["frame_000001", "frame_000002", "frame_000003"], cvat_task(3), [0, 1]),
        (["frame_000001", "frame_000002", "frame_000003"], cvat_task(3, "interpolation"), [0, 1]),
        (["frame_000001", "frame_000002", "frame_000003"], cvat_task(4, "interpolation"), [1, 2]),
        (["frame_000004", "frame_000009", "frame_000014"], cvat_task(3, "interpolation", 4, 5), [4, 9]),
        (["a", "b", "c"], cvat_task(3, start=4, step=5), [4, 9]),
    ],
)
def test_each_cvat_frame_finds_its_picture(lanner, tmp_path, stems, task, frames):
    found = read(lanner, write_cvat_video(tmp_path / "data", stems, task, cvat_track(frames)))
    assert (lefts_by_picture(found), counts(found.result)) == ({stems[0]: 10, stems[1]: 11}, {"train": (3, 2)})


def test_a_cvat_project_of_pictures_with_a_mask(lanner, tmp_path):
    tasks = cvat_task(2, subset="Train") + cvat_task(1, subset="Validation", id=2)
    mask = element("mask", frame=0, outside=0, rle="0, 12", left=30, top=10, width=4, height=3)
    tracks = cvat_track([1], task_id=1, subset="Train")
    tracks += element("track", mask, label="cat", task_id=2, subset="Validation")
    meta = element("project", element("tasks", tasks))
    found = read(lanner, write_cvat_video(tmp_path / "data", ["Train/a", "Train/b", "Validation/c"], meta, tracks))
    assert found.objects == [("train", "b", "cat", 10, 5, 30, 25), ("val", "c", "cat", 30, 10, 34, 13)]


@pytest.mark.parametrize(
    ("meta", "cause"),
    [
        (cvat_task(3), "3 frames, and there are 2 pictures"),
        (element("project", element("tasks", cvat_task(1) + cvat_task(1, id=2))), "several tasks"),
    ],
)
def test_cvat_frames_that_could_be_any_picture_are_refused(lanner, tmp_path, meta, cause):
    write_cvat_video(tmp_path / "data", "ab", meta, cvat_track([0], task_id=1))
    assert cause in check(lanner, "data", expect=1).diagnostic("unmatched-frames")["examples"][0]["excerpt"]
