"""The report, the real datasets, and what every format has in common."""

import codecs
import shlex
import shutil
import unicodedata

import pytest
from made_data import (
    WRITERS,
    check,
    counts,
    expected,
    picture,
    put,
    read,
    scenes,
    snapshot,
    write_coco,
    write_voc,
    write_yolo,
)
from PIL import Image

REAL = {
    "bccd": ("voc", 3, {"train": (204, 2776), "val": (87, 1137), "test": (72, 945)}),
    "aquarium": ("yolo", 7, {"train": (446, 3318), "val": (127, 909), "test": (63, 582)}),
    "potholes": ("yolo", 1, {"train": (238, 609), "val": (60, 201)}),
    "teabox": ("coco", 1, {"train": (19, 19), "val": (10, 10)}),
    "labelme": ("labelme", 6, {"train": (3, 12)}),
    "coco-results": ("coco", 80, {"val": (100, 830)}),
}
TEXT_FORMATS = ["coco", "yolo", "voc", "labelme"]


def label_files(root):
    return [file for file in root.rglob("*") if file.suffix in (".json", ".txt", ".xml", ".yaml")]


@pytest.mark.parametrize("name", REAL)
def test_real_datasets_give_their_counts_and_stay_unchanged(lanner, shared_data, name):
    before = snapshot(shared_data / name)
    result = check(lanner, shared_data / name, expect=1 if name == "coco-results" else 0)
    assert (result.json["format"], len(result.json["classes"]), counts(result)) == REAL[name]
    assert snapshot(shared_data / name) == before


def test_labels_without_images_are_refused_unless_that_is_asked_for(lanner, tmp_path):
    root = write_coco(tmp_path / "data", scenes())
    (tmp_path / "elsewhere").mkdir()
    for split in ("train2017", "val2017"):
        shutil.move(root / split, tmp_path / "elsewhere")
    assert check(lanner, root, expect=1).codes == ["no-images"]
    assert counts(check(lanner, root, "--labels-only")) == {"train": (20, 40), "val": (4, 8)}
    assert read(lanner, root, "--images", tmp_path / "elsewhere").objects == expected(scenes())


@pytest.mark.parametrize("seed", range(2))
@pytest.mark.parametrize("name", WRITERS)
def test_every_format_reads_back_to_the_same_objects(lanner, tmp_path, name, seed):
    made = scenes(seed, ["object"] if name == "masks" else ["cat", "dog", "émeu & <co>"], stem="{split} é{index}.v2")
    found = read(lanner, WRITERS[name](tmp_path / "my données", made))
    assert (found.result.json["format"], found.result.codes) == (name, [])
    assert found.objects == expected(made)


@pytest.mark.parametrize("name", TEXT_FORMATS)
def test_bom_crlf_blank_lines_letter_case_and_macos_litter_change_nothing(lanner, tmp_path, name):
    made = scenes(stem="{split} é{index}")
    root = WRITERS[name](tmp_path / "data", made)
    for file in label_files(root):
        file.write_bytes(codecs.BOM_UTF8 + b"\r\n" + file.read_bytes().replace(b"\n", b" \r\n\r\n"))
        put(file.with_name("._" + file.name), b"\0\5\26\7")
        put(root / "__MACOSX" / file.relative_to(root), b"\0\5\26\7")
    for file in root.rglob("*.jpg"):
        file.rename(file.with_name(unicodedata.normalize("NFD", file.stem) + ".JPG"))
    for file in label_files(root):
        file.rename(file.with_suffix(file.suffix.upper()))
    for folder in [path for path in root.iterdir() if path.is_dir()]:
        folder.rename(folder.with_name(folder.name.upper()))
    found = read(lanner, root)
    assert found.objects == expected(made)
    assert found.result.codes == []


@pytest.mark.parametrize("encoding", ["gbk", "utf-16"])
@pytest.mark.parametrize("name", TEXT_FORMATS)
def test_other_encodings_are_refused_with_the_offset(lanner, tmp_path, name, encoding):
    root = WRITERS[name](tmp_path / "data", scenes(names=["安全帽", "dog"]))
    file = next(file for file in sorted(label_files(root)) if "安" in file.read_text())
    text = file.read_text()
    file.write_bytes(text.encode(encoding))
    problem = check(lanner, root, expect=1).diagnostic("not-utf8")
    assert problem["examples"][0]["file"].endswith(file.name)
    assert problem["examples"][0]["excerpt"].endswith(f"offset {text.index('安') if encoding == 'gbk' else 0}")
    assert "iconv" in problem["help"]


@pytest.mark.parametrize("keep", [0, 0.5])
@pytest.mark.parametrize(("name", "file"), [("coco", "*val2017.json"), ("voc", "val1.xml"), ("labelme", "val1.json")])
def test_a_label_file_that_is_cut_short_is_never_passed_over(lanner, tmp_path, name, file, keep):
    root = WRITERS[name](tmp_path / "data", scenes())
    file = next(root.rglob(file))
    file.write_bytes(file.read_bytes()[: int(keep * file.stat().st_size)])
    example = check(lanner, root, expect=1).diagnostic("bad-xml" if name == "voc" else "bad-json")["examples"][0]
    assert example["file"].endswith(file.name)
    assert example["line"] >= 1


def test_class_15_is_refused_with_the_option_that_mends_it(lanner, tmp_path):
    root = write_yolo(tmp_path / "data", scenes(names=["helmet"]))
    for file in root.rglob("*.txt"):
        file.write_text("".join("15" + line[1:] for line in file.read_text().splitlines(keepends=True)))
    result = check(lanner, root, expect=1)
    problem = result.diagnostic("class-out-of-range")
    assert problem["message"] == "48 labels use class 15, but data.yaml names one class (0: helmet)"
    assert problem["help"] == 'every label says 15, so they probably all mean "helmet": add --class-map 15=helmet'
    assert "data/labels/train/train0.txt:1   15 0." in lanner("check", root, expect=1).stderr
    assert read(lanner, root, "--class-map", "15=helmet").objects == expected(scenes(names=["helmet"]))


@pytest.mark.parametrize("names", [["cat", "dog"], ["$(a), b", "it's=1"], ["1", "2"]])
def test_ids_from_one_are_refused_and_the_offered_shift_works(lanner, tmp_path, names):
    root = write_yolo(tmp_path / "data", scenes(names=names))
    for file in root.rglob("*.txt"):
        file.write_text("".join(f"{int(line[0]) + 1}{line[1:]}" for line in file.read_text().splitlines(keepends=True)))
    advice = check(lanner, root, expect=1).diagnostic("class-out-of-range")["help"]
    assert "looks 1-based" in advice
    assert read(lanner, root, *shlex.split(advice[advice.index("--class-map") :])).objects == expected(
        scenes(names=names)
    )


def test_every_problem_is_reported_in_one_pass(lanner, tmp_path):
    root = write_yolo(tmp_path / "data", scenes())
    put(root / "labels/train/train0.txt", "7 0.5 0.5 0.1 0.1\n0 0.5 0.5\n0 0.5 0.5 0 0.1\n-1 0.2 0.2 0.1 0.1\n")
    put(root / "images/train/train1.jpg", "<html>")
    result = check(lanner, root, expect=1)
    assert set(result.codes) == {"class-out-of-range", "bad-row", "zero-area-box", "damaged-image"}
    assert "-1 (1 time), 7 (1 time)" in result.diagnostic("class-out-of-range")["message"]
    assert [result.diagnostic(code)["examples"][0]["line"] for code in ("bad-row", "zero-area-box")] == [2, 3]


@pytest.mark.parametrize(
    ("rules", "classes", "objects"),
    [
        ("cat=pet,dog=pet", ["pet"], [40]),
        ("1=dog", ["dog"], [40]),
        ("cat=2", ["dog"], [40]),
        ("dog=-", ["cat"], [20]),
        ("cat=dog,dog=cat", ["cat", "dog"], [20, 20]),
    ],
)
def test_class_map_renames_merges_and_leaves_out(lanner, tmp_path, rules, classes, objects):
    document = check(lanner, write_coco(tmp_path / "data", scenes()), "--class-map", rules).json
    assert (document["classes"], document["details"]["splits"]["train"]["objects_by_class"]) == (classes, objects)


def test_bad_options_are_named(lanner, tmp_path):
    root = write_coco(tmp_path / "data", scenes())
    assert check(lanner, root, "--class-map", "cow=cat").codes == ["class-map-unused"]
    for option in (
        "--class-map=cat",
        "--class-map=1=a,1=b",
        "--format=excel",
        "--max-discard=7",
        "--bands=1",
        "--size=x",
    ):
        assert check(lanner, root, option, expect=2).codes == ["bad-data-option"]


def test_names_that_differ_by_a_space_merge_and_by_case_are_pointed_out(lanner, tmp_path):
    result = check(lanner, write_voc(tmp_path / "data", scenes(names=["cat", "cat ", "Cat"])))
    assert result.json["classes"] == ["Cat", "cat"]
    assert "class-name-spacing" in result.codes
    assert result.diagnostic("class-name-case")["help"].endswith("--class-map cat=Cat")


def test_the_more_complete_of_two_formats_is_taken(lanner, tmp_path):
    root = write_voc(tmp_path / "data", scenes())
    write_coco(root, scenes()[:5], labels="coco.json", images="JPEGImages")
    result = check(lanner, root)
    assert result.json["format"] == "voc"
    assert "--format coco" in result.diagnostic("several-formats")["help"]
    assert counts(check(lanner, root, "--format", "coco")) == {"train": (5, 10)}
    assert check(lanner, root, "--format", "labelme", expect=1).codes == ["no-dataset"]


@pytest.mark.parametrize("name", WRITERS)
def test_a_labelled_test_split_serves_as_val(lanner, tmp_path, name):
    result = check(lanner, WRITERS[name](tmp_path / "data", scenes(counts=[("train", 10), ("test", 3)])))
    assert (counts(result), result.codes) == ({"train": (10, 20), "val": (3, 6)}, ["test-as-val"])


def test_an_unlabelled_test_split_does_not(lanner, tmp_path):
    root = write_yolo(tmp_path / "data", scenes(counts=[("train", 10), ("test", 3)]))
    shutil.rmtree(root / "labels/test")
    result = check(lanner, root)
    assert (counts(result), result.codes) == ({"train": (10, 20)}, ["unlabelled-split"])


def test_identical_images_are_found_across_splits(lanner, tmp_path):
    root = write_yolo(tmp_path / "data", scenes())
    for copy in ("val/val0", "train/train1"):
        shutil.copy(root / "images/train/train0.jpg", root / f"images/{copy}.jpg")
    result = check(lanner, root)
    assert result.diagnostic("split-leak")["examples"][0]["file"].endswith("val0.jpg")
    assert result.diagnostic("duplicate-image")["count"] == 1
    assert counts(result) == {"train": (18, 36), "val": (4, 8)}
    put(root / "data.yaml", "train: images/train\nval: images/train\nnames: [cat, dog]")
    assert check(lanner, root).diagnostic("split-leak")["count"] == 20


def test_small_objects_and_rare_classes(lanner, tmp_path):
    made = scenes(names=["left hand", "right hand"])
    made[0].objects.append(("mite", 90, 2, 92, 4))
    made[-1].objects.append(("tick", 80, 2, 92, 14))
    root = write_voc(tmp_path / "data", made)
    assert set(check(lanner, root).codes) == {"rare-class", "class-not-in-train"}
    assert check(lanner, root, "--size", "96").diagnostic("small-objects")["count"] == 1


def test_repairs_may_discard_only_a_small_share(lanner, tmp_path):
    made = scenes()
    for scene in made[:4]:
        scene.objects.append(("cat", 5, 5, 5, 9))
    root = write_voc(tmp_path / "data", made)
    assert check(lanner, root, expect=1).diagnostic("too-much-discarded")["help"].endswith("--max-discard 8%")
    assert read(lanner, root, "--max-discard", "8%").objects == expected(scenes())


def test_what_is_no_dataset_is_refused(lanner, tmp_path):
    picture(tmp_path / "photos" / "a.jpg")
    result = check(lanner, tmp_path / "photos", expect=1)
    assert (result.codes, result.json["format"], result.json["splits"]) == (["no-dataset"], None, {})
    assert check(lanner, tmp_path / "absent", expect=1).codes == ["no-such-data"]
    empty = write_coco(tmp_path / "data", scenes(), lambda split, document: document["annotations"].clear())
    assert "no-objects" in check(lanner, empty, expect=1).codes


def test_links_are_followed_but_not_round_in_circles(lanner, tmp_path):
    root = write_yolo(tmp_path / "data", scenes())
    (root / "images").rename(tmp_path / "store")
    (root / "images").symlink_to(tmp_path / "store")
    (root / "labels/train/loop").symlink_to(root)
    assert read(lanner, root).objects == expected(scenes())


def test_previews_show_a_sample_and_the_flagged_images(lanner, tmp_path):
    root = write_yolo(tmp_path / "data", scenes())
    put(root / "labels/val/val3.txt", "0 0.9 0.5 0.4 0.5\n")
    own = put(tmp_path / "look" / "mine.jpg", "kept")
    check(lanner, root, "--preview", "look")
    flagged = Image.open(tmp_path / "look" / "flagged-01-clipped-box-val3.jpg")
    red, green, _ = flagged.getpixel((round(0.7 * flagged.width), flagged.height // 2))
    assert red > green + 80
    put(root / "labels/val/val3.txt", "")
    files = check(lanner, root, "--preview", "look").json["previews"]
    assert len(files) == 12
    assert set((tmp_path / "look").glob("*.jpg")) == {own, *(tmp_path / file for file in files)}
    assert check(lanner, root, "--preview", root / "images", expect=1).codes == ["output-in-dataset"]
    inside = ["--preview", root / "images/train/look"]
    assert check(lanner, root, *inside).json == check(lanner, root, *inside).json
