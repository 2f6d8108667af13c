import os
import re
import struct
import zlib

import numpy as np
import pytest
from made_data import (
    SIZE,
    Scene,
    check,
    counts,
    expected,
    picture,
    put,
    read,
    scenes,
    voc_xml,
    write_voc,
    write_yolo,
    yolo_rows,
)
from PIL import Image, ImageOps

BOX = (8, 8, 32, 24)
STORED_FROM_UPRIGHT = {
    2: "FLIP_LEFT_RIGHT",
    3: "ROTATE_180",
    4: "FLIP_TOP_BOTTOM",
    5: "TRANSPOSE",
    6: "ROTATE_90",
    7: "TRANSVERSE",
    8: "ROTATE_270",
}


@pytest.fixture
def root(tmp_path):
    return write_yolo(tmp_path / "data", scenes())


def white_box():
    image = Image.new("RGB", SIZE)
    image.paste("white", BOX)
    return image


def save_with_orientation(image, file, orientation):
    exif = Image.Exif()
    exif[274] = orientation
    file.parent.mkdir(parents=True, exist_ok=True)
    image.save(file, exif=exif)


def assert_labels_are_on_white(found, count):
    assert len(found.annotations) == count
    for item in found.annotations:
        x, y, width, height = map(round, item["bbox"])
        assert np.asarray(ImageOps.exif_transpose(Image.open(item["file"])))[y : y + height, x : x + width].mean() > 240


@pytest.mark.parametrize("suffix", ["jpg", "png", "webp", "tif"])
@pytest.mark.parametrize("labels", ["txt", "xml"])
def test_all_eight_orientations_put_the_label_on_the_object(lanner, tmp_path, labels, suffix):
    for orientation in range(1, 9):
        scene = Scene("train", str(orientation), [("cat", *BOX)])
        stored = (
            white_box().transpose(Image.Transpose[STORED_FROM_UPRIGHT[orientation]]) if orientation > 1 else white_box()
        )
        save_with_orientation(stored, tmp_path / "data" / f"{orientation}.{suffix}", orientation)
        put(
            tmp_path / "data" / f"{orientation}.{labels}",
            voc_xml(scene) if labels == "xml" else yolo_rows(scene, ["cat"]),
        )
    found = read(lanner, tmp_path / "data")
    assert_labels_are_on_white(found, 8)
    assert found.result.diagnostic("exif-undecidable")["count"] == (3 if labels == "xml" else 7)


def test_a_labeller_that_ignored_exif_is_found_by_size_or_by_the_switch(lanner, tmp_path):
    for orientation in (3, 6):
        save_with_orientation(white_box(), tmp_path / f"data/{orientation}.jpg", orientation)
        put(tmp_path / f"data/{orientation}.xml", voc_xml(Scene("train", str(orientation), [("cat", *BOX)])))
    assert {"exif-ignored", "exif-undecidable"} <= set(check(lanner, tmp_path / "data").codes)
    assert_labels_are_on_white(read(lanner, tmp_path / "data", "--exif", "ignore"), 2)


def test_a_size_that_no_orientation_explains_is_refused(lanner, tmp_path):
    root = write_voc(tmp_path / "data", scenes())
    picture(root / "JPEGImages/val0.jpg", (192, 128))
    assert "96 x 64" in check(lanner, root, expect=1).diagnostic("size-mismatch")["examples"][0]["excerpt"]
    doubled = [(*item[:3], *(2 * value for value in item[3:])) for item in expected(scenes())[40:42]]
    assert read(lanner, root, "--rescale-labels").objects[40:42] == doubled


@pytest.mark.parametrize(
    "options", [{}, {"progressive": True}, {"format": "PNG"}, {"format": "WEBP"}, {"format": "TIFF"}, {"format": "BMP"}]
)
def test_an_image_that_is_cut_short_is_left_out_and_named(lanner, root, options):
    file = picture(root / "images/train/train5.jpg", **options)
    assert check(lanner, root).codes == []
    before = file.stat()
    # The same size and time, so that only the content shows the change.
    put(
        file,
        file.read_bytes()[: before.st_size // 2].ljust(before.st_size if options.get("format") == "PNG" else 0, b"\0"),
    )
    os.utime(file, ns=(before.st_atime_ns, before.st_mtime_ns))
    result = lanner("check", root, "--json")
    assert result.diagnostic("damaged-image")["examples"][0]["file"].endswith("train5.jpg")
    assert counts(result)["train"] == (19, 38)
    assert all(line.startswith(("warning[", "help:", "  ", "checking")) for line in result.stderr.splitlines())


def test_the_cache_is_outside_the_dataset_and_may_be_damaged_or_unusable(lanner, root, tmp_path):
    first = check(lanner, root).json
    (cache,) = (tmp_path / "cache/checked-images").iterdir()
    assert len(re.findall(rb"[0-9a-f]{32} ", cache.read_bytes())) == 24
    put(cache, b"\xff\0 1")
    assert check(lanner, root).json == first
    assert lanner.json("check", root, env={"LANNER_CACHE": str(cache)}) == first


def test_spare_bytes_and_a_missing_end_marker_are_harmless(lanner, root):
    for name, change in (("val0", lambda data: data + b"camera notes"), ("val1", lambda data: data[:-2])):
        file = root / f"images/val/{name}.jpg"
        put(file, change(file.read_bytes()))
    result = check(lanner, root)
    assert (counts(result)["val"], result.diagnostic("jpeg-stray-bytes")["count"]) == ((4, 8), 2)


@pytest.mark.parametrize(
    ("suffix", "mode"),
    [
        ("jpg", "CMYK"),
        ("jpg", "L"),
        ("png", "RGBA"),
        ("png", "P"),
        ("png", "LA"),
        ("tif", "CMYK"),
        ("WebP", "RGB"),
        ("gif", "P"),
        ("ppm", "RGB"),
        ("jp2", "RGB"),
    ],
)
def test_every_kind_of_picture_keeps_its_colour(lanner, tmp_path, suffix, mode):
    colour = (90, 90, 90) if mode[0] == "L" else (204, 102, 51)
    put(tmp_path / "data/a.txt", "0 0.1 0.1 0.1 0.1")
    Image.new("RGB", SIZE, colour).convert(mode).save(tmp_path / f"data/a.{suffix}")
    result = check(lanner, tmp_path / "data", "--preview", "look")
    assert set(result.codes) == {"rare-class", "unnamed-classes"}
    assert Image.open(tmp_path / result.json["previews"][0]).getpixel((400, 300)) == pytest.approx(colour, abs=6)


def test_deep_images_share_one_range(lanner, tmp_path):
    for name, value in (("a", 1000), ("b", 2000), ("c", 5000)):
        put(tmp_path / f"data/{name}.txt", "0 0.1 0.1 0.1 0.1")
        Image.fromarray(np.full(SIZE[::-1], value, np.uint16)).save(
            tmp_path / f"data/{name}.{'tif' if name == 'b' else 'png'}"
        )
    result = check(lanner, tmp_path / "data", "--preview", "look")
    assert "from 1000 to 5000" in result.diagnostic("deep-images")["message"]
    assert Image.open(next(tmp_path.glob("look/*-b.jpg"))).getpixel((400, 300)) == pytest.approx((64, 64, 64), abs=2)


@pytest.mark.parametrize(("dtype", "none"), [(np.uint16, 500), (np.int32, -1), (np.float32, -3.4028234663852886e38)])
def test_the_tagged_no_data_value_is_no_part_of_the_range(lanner, tmp_path, dtype, none):
    values = np.random.default_rng(0).integers(1000, 1101, SIZE[::-1]).astype(dtype)
    values[:, :60] = none
    put(tmp_path / "data/a.txt", "0 0.8 0.1 0.1 0.1")
    Image.fromarray(values).save(tmp_path / "data/a.tif", tiffinfo={42113: str(none)})
    for _ in "decoded", "from the cache":
        assert "from 1000 to 1100 " in check(lanner, "data").diagnostic("deep-images")["message"]


def test_a_sensors_stuck_pixels_neither_flatten_its_pictures_nor_make_them_alike(lanner, tmp_path):
    rng = np.random.default_rng(0)
    for index in range(12):
        values = rng.integers(7600, 7621, (8, 12)).repeat(8, 0).repeat(8, 1).astype(np.uint16)
        values[5:7, 5:7], values[40, 40] = 65535, 0
        file = put(tmp_path / f"data/{'train' if index < 9 else 'val'}/{index}.txt", "0 0.5 0.5 0.2 0.2")
        Image.fromarray(values if index else values + 9000).save(file.with_suffix(".png"))
    result = check(lanner, "data")
    assert "from 7597.5 to 7622.5 " in result.diagnostic("deep-images")["message"]
    assert [one["file"] for one in result.diagnostic("outside-range")["examples"]] == ["data/train/0.png"]
    assert (counts(result)["train"], "near-duplicate-leak" in result.codes) == ((9, 9), False)


def test_varying_alpha_and_odd_sizes_are_used_with_a_warning(lanner, root):
    image = white_box()
    image.putalpha(white_box().convert("L"))
    image.save(root / "images/val/val0.jpg", "PNG")
    picture(root / "images/val/val1.jpg", (1, 1))
    picture(root / "images/val/val2.jpg", (10_000, 20))
    result = check(lanner, root, "--preview", "look")
    assert counts(result)["val"] == (4, 8)
    assert [result.diagnostic(code)["count"] for code in ("varying-alpha", "odd-image-size")] == [1, 2]


def test_extra_bands_must_be_chosen(lanner, tmp_path):
    put(tmp_path / "data/a.txt", "0 0.1 0.1 0.1 0.1")
    Image.new("RGBX", SIZE, (10, 70, 130, 220)).save(tmp_path / "data/a.tif")
    assert "extra-bands" in check(lanner, tmp_path / "data", expect=1).codes
    (preview,) = check(lanner, tmp_path / "data", "--bands", "4,1,2", "--preview", "look").json["previews"]
    assert Image.open(tmp_path / preview).getpixel((400, 300)) == pytest.approx((220, 10, 70), abs=3)


def test_a_missing_codec_is_named(lanner, root):
    put(root / "images/val/val0.jpg", b"\0\0\0\x0cJXL \r\n\x87\n")
    assert "JPEG XL" in check(lanner, root, expect=1).diagnostic("missing-codec")["message"]


@pytest.mark.parametrize(("side", "reason"), [(30_000, "GiB to decode"), (100_000, "pixels")])
def test_a_huge_image_is_refused_from_its_header(lanner, root, side, reason):
    file = picture(root / "images/val/val0.jpg", format="PNG")
    data = file.read_bytes()
    header = b"IHDR" + struct.pack(">II", side, side) + data[24:29]
    put(file, data[:12] + header + struct.pack(">I", zlib.crc32(header)) + data[33:])
    assert reason in check(lanner, root, expect=1).diagnostic("image-too-large")["message"]


def test_refused_labels_do_not_wait_for_many_images(lanner, root):
    put(root / "labels/val/val0.txt", "15 0.5 0.5 0.1 0.1")
    os.truncate(root / "images/val/val1.jpg", 2**26)
    assert check(lanner, root, expect=1).codes == ["images-not-decoded", "class-out-of-range"]
