"""The cache is private, whatever is damaged or missing in it is made again, and a damaged archive never gets there."""

import base64
import bz2
import gzip
import io
import json
import lzma
import os
import shutil
import signal
import stat
import tarfile
import zipfile

import pytest
from blobs import QUICK, write_blobs
from made_data import check, counts, read
from PIL import Image
from programs import wait_until


@pytest.fixture
def data(lanner):
    return write_blobs(lanner.folder / "data")


def mode_of(folder):
    return stat.S_IMODE(folder.stat().st_mode)


def test_the_cache_is_private_though_it_was_not(lanner, data):
    cache = lanner.folder / "cache"
    for _ in range(2):
        check(lanner, data)
        assert mode_of(cache) == mode_of(cache / "checked-images") == 0o700
        for folder in cache, cache / "checked-images":
            folder.chmod(0o755)


def test_a_folder_with_other_uses_stays_open_and_the_caches_parts_do_not(lanner, data):
    (shared := lanner.folder / "cache").mkdir()
    shared.chmod(0o755)
    (shared / "notes.txt").write_text("for everyone")
    check(lanner, data)
    assert (mode_of(shared), mode_of(shared / "checked-images")) == (0o755, 0o700)


def test_a_changed_fact_about_a_picture_is_not_believed(lanner, data):
    first = check(lanner, data).json
    (facts,) = (lanner.folder / "cache/checked-images").iterdir()
    facts.write_bytes(facts.read_bytes().replace(b" 0 0 ", b" 1 1 "))
    assert check(lanner, data).json == first


@pytest.mark.parametrize("damage", ["deleted", "changed", "added", "emptied"])
def test_an_unpacked_copy_is_made_again(lanner, data, damage):
    archive = shutil.make_archive(data, "zip", data)
    before = read(lanner, archive).objects
    label = next((lanner.folder / "cache/unpacked").glob("*/train/labels/2.txt"))
    image = label.parents[1] / "images/2.jpg"
    if damage == "deleted":
        label.unlink(), image.unlink()
    elif damage == "changed":
        label.write_text("1" + label.read_text()[1:])
    elif damage == "added":
        Image.new("RGB", (96, 72), "blue").save(image.with_stem("more"))
        shutil.copy(label, label.with_stem("more"))
    else:
        shutil.rmtree(label.parents[1])
    assert read(lanner, archive).objects == before


def as_embedded_labelme(lanner):
    lanner("convert", "data", "--to", "labelme", "--out", "embedded")
    for image in (lanner.folder / "embedded").rglob("*.jpg"):
        label = image.with_suffix(".json")
        inside = {"imageData": base64.b64encode(image.read_bytes()).decode()}
        label.write_text(json.dumps(json.loads(label.read_text()) | inside))
        image.unlink()
    return "embedded"


def flip_a_byte_of_each(pictures):
    for file in pictures:
        content = bytearray(file.read_bytes())
        content[-60] ^= 1
        file.write_bytes(content)


@pytest.mark.parametrize("kind", ["unpacked", "tiles", "embedded"])
def test_a_run_is_the_same_whatever_becomes_of_the_cache(lanner, data, kind):
    source = as_embedded_labelme(lanner) if kind == "embedded" else shutil.make_archive(data, "zip", data)
    options = ("--model", "yolov6-n", *QUICK, "--steps", 6, "--threads", 1, "--workers", 0, "--json")
    words = ("train", source, *options, *(("--tile", 64) if kind == "tiles" else ()))
    cache = lanner.folder / "cache"
    clean = lanner(*words, "--out", "clean").json
    for run in "flipped", "cleared":
        flip_a_byte_of_each((cache / kind).rglob("*.jpg"))
        with lanner.start(*words, "--out", run, start_new_session=True) as process:
            wait_until((lanner.folder / run / "recipe.yaml").exists, process)
            os.killpg(process.pid, signal.SIGSTOP)
            shutil.rmtree(cache) if run == "cleared" else flip_a_byte_of_each((cache / kind).rglob("*.jpg"))
            os.killpg(process.pid, signal.SIGCONT)
            stdout, stderr = process.communicate()
        assert process.returncode == 0, stderr
        assert (json.loads(stdout)["recoveries"], json.loads(stdout)["metrics"]) == ([], clean["metrics"])
        ours, theirs = ((lanner.folder / name / "last.safetensors").read_bytes() for name in (run, "clean"))
        assert ours == theirs
    assert mode_of(cache) == 0o700


def tar_of(folder):
    """Its bytes, and where its last member starts."""
    with tarfile.open(fileobj=(content := io.BytesIO()), mode="w") as archive:
        archive.add(folder, "data")
    with tarfile.open(fileobj=io.BytesIO(content.getvalue())) as archive:
        return content.getvalue(), archive.getmembers()[-1].offset


def with_a_flipped_bit(content, at):
    return content[:at] + bytes([content[at] ^ 1]) + content[at:][1:]


def test_a_tar_file_with_a_bad_checksum_or_no_end_is_refused(lanner, data):
    tar, last = tar_of(data)
    stored = gzip.compress(tar, compresslevel=0)
    damaged = {
        "no-end.tar": tar[:last],
        "no-end.tar.gz": gzip.compress(tar[:last]),
        "blank-part.tar": tar[:last] + bytes(1024) + tar[last:],
        "other-label.tar.gz": with_a_flipped_bit(stored, stored.index(b"\x000 0.") + 1),
        "bad-crc.tar.gz": with_a_flipped_bit(gzip.compress(tar), -6),
        "no-crc.tar.gz": gzip.compress(tar)[:-8],
        "bad-crc.tar.bz2": with_a_flipped_bit(bz2.compress(tar + bytes(2**20)), -2),
        "no-footer.tar.xz": lzma.compress(tar + bytes(2**20))[:-12],
    }
    for name, content in damaged.items():
        (lanner.folder / name).write_bytes(content)
        assert check(lanner, name, expect=1).codes == ["bad-archive"], name
    whole = counts(check(lanner, data))
    for content in stored, gzip.compress(tar[:999]) + gzip.compress(tar[999:]) + bytes(99), bz2.compress(tar):
        (lanner.folder / "whole.tgz").write_bytes(content)
        assert counts(check(lanner, "whole.tgz")) == whole


def test_a_zip_file_with_a_bad_checksum_is_refused(lanner, data):
    with zipfile.ZipFile(file := lanner.folder / "data.zip", "w") as archive:
        for path in data.rglob("*.*"):
            archive.write(path, path.relative_to(data))
    content = file.read_bytes()
    file.write_bytes(with_a_flipped_bit(content, content.index(b".txt0 0.") + 4))
    assert check(lanner, file, expect=1).codes == ["bad-archive"]
