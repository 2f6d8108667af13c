"""Pictures and videos as people have them, by the pixels that the model is shown."""

import json
import os
import re
import struct
import subprocess
import time
from pathlib import Path

import numpy as np
import pytest
from PIL import Image, ImageDraw
from programs import Program
from test_predict import FFMPEG, rows_in
from test_streams import frame_at

import lanner as package


@pytest.fixture(scope="module")
def run(run_of):
    return run_of("yolov6-n")[0].folder / "run"


@pytest.fixture(scope="module")
def model(run):
    return package.load(run)


@pytest.fixture
def ffmpeg(tmp_path):
    """Its folder has frames/0.png to 11.png, whose top left corner is as bright as 20 times their number."""
    (tmp_path / "frames").mkdir()
    for number in range(12):
        picture = frame_at(number)
        ImageDraw.Draw(picture).rectangle([0, 0, 31, 31], fill=(20 * number,) * 3)
        picture.save(tmp_path / f"frames/{number}.png")
    return lambda *words: Program(FFMPEG, tmp_path)("-v", "error", "-y", *words)


def shown(model, source, **options):
    """Each frame's number by its corner, its number and time as reported, and its size."""
    sources = [found.source for found in model.stream(source, **options)]
    return [(round(one.pixels()[4, 4].mean() / 20), one.frame, one.seconds, (one.width, one.height)) for one in sources]


def probed(file, entries):
    words = "-v", "error", "-of", "json", "-show_entries", entries, file
    return json.loads(subprocess.check_output([FFMPEG.with_name("ffprobe"), *words]))


@pytest.mark.parametrize("name", ["clip.mp4", "clip.webm"])
def test_each_frame_comes_once_at_its_own_time_and_is_drawn_so(lanner, model, run, ffmpeg, tmp_path, name):
    times = [0.04 * number for number in range(8)] + [0.28 + 0.5 * number for number in range(1, 5)]
    timing = "settb=1/1000,setpts='if(lt(N,8),N*40,280+(N-7)*500)'"
    exact = "-fps_mode", "passthrough", "-enc_time_base", "1/1000", "-bf", 0, "-pix_fmt", "yuv420p"
    ffmpeg("-i", "frames/%d.png", "-vf", timing, *exact, name)
    wanted = [(number, number, pytest.approx(times[number], abs=0.002), (200, 150)) for number in range(12)]
    assert shown(model, tmp_path / name) == wanted
    assert shown(model, tmp_path / name, every=5) == wanted[::5]
    lanner("predict", run, name, "--out", "found")
    assert shown(model, tmp_path / "found/clip.mp4") == wanted
    stream = probed(tmp_path / "found/clip.mp4", "stream=codec_name,pix_fmt")["streams"][0]
    assert (stream["codec_name"], stream["pix_fmt"]) == ("h264", "yuv420p")


def test_the_drawn_video_keeps_fine_detail(lanner, model, run, ffmpeg, tmp_path):
    ffmpeg("-f", "lavfi", "-i", "testsrc2=s=1280x720:d=0.6", "-c:v", "ffv1", "clip.mkv")
    lanner("predict", run, "clip.mkv", "--out", "found", "--threshold", 1)
    *_, given = model.stream(tmp_path / "clip.mkv")
    *_, drawn = model.stream(tmp_path / "found/clip.mp4")
    assert np.abs(given.source.pixels().astype(int) - drawn.source.pixels()).mean() < 3


def test_non_square_pixels_and_a_change_of_size(lanner, model, run, ffmpeg, tmp_path):
    ffmpeg("-i", "frames/%d.png", "-frames", 3, "-vf", "scale=100:150,setsar=2", "-pix_fmt", "yuv420p", "a.h264")
    ffmpeg(
        "-start_number",
        3,
        "-i",
        "frames/%d.png",
        "-frames",
        3,
        "-vf",
        "scale=100:150,pad=160:300,setsar=2",
        "-pix_fmt",
        "yuv420p",
        "b.h264",
    )
    (tmp_path / "joined.h264").write_bytes(b"".join((tmp_path / name).read_bytes() for name in ("a.h264", "b.h264")))
    frames = shown(model, tmp_path / "joined.h264")
    assert [(corner, size) for corner, _, _, size in frames] == [
        (n, (200, 150) if n < 3 else (320, 300)) for n in range(6)
    ]
    assert lanner.json("predict", run, "joined.h264", "--out", "found", "--threshold", 0.3)["images"] == 6
    assert rows_in(tmp_path / "found")[0]["bbox"] == pytest.approx([80, 45, 80, 60], abs=10)
    assert [size for *_, size in shown(model, tmp_path / "found/joined.mp4")] == [(200, 150)] * 6


def test_content_decides_what_has_frames_and_the_rest_is_named(lanner, model, run, ffmpeg, tmp_path):
    (folder := tmp_path / "mixed").mkdir()
    for name in "a.ts", "b.m2ts", "c.h264", "d.y4m", "e.mjpeg":
        ffmpeg("-i", "frames/%d.png", "-frames", 3, "-pix_fmt", "yuv420p", folder / name)
    (folder / "a.ts").rename(folder / "recording")
    first, *others = (Image.open(tmp_path / f"frames/{number}.png") for number in range(3))
    for name in "f.gif", "g.tif", "h.webp", "i.png":
        first.save(folder / name, save_all=True, append_images=others, duration=200, lossless=True)
    ffmpeg("-r", 5, "-i", "frames/%d.png", "-frames", 3, "-pix_fmt", "yuv420p", "-cpu-used", 8, folder / "j.avif")
    for file in folder.iterdir():
        step = 0.2 if file.suffix in (".gif", ".webp", ".png", ".avif") else 0.04
        assert shown(model, file) == [(n, n, pytest.approx(n * step), (200, 150)) for n in range(3)], file.name
    assert [corner for corner, *_ in shown(model, folder / "g.tif", every=2)] == [0, 2]
    first.save(folder / "still.gif")
    first.save(folder / "no-suffix", "jpeg")
    (folder / "code.ts").write_text("export const answer = 42;\n" * 50)
    (folder / "notes.txt").write_text("Some words.\n" * 500)
    np.save(folder / "table.npy", np.arange(999.0))
    ffmpeg("-f", "lavfi", "-i", "sine=d=0.2", folder / "sound.wav")
    for out in "mixed/found", "again":
        result = lanner("predict", run, "mixed", "--out", out, "--json")
        assert result.json["images"] == 10 * 3 + 2
    warning, note = result.json["diagnostics"]
    assert [os.path.basename(one["file"]) for one in warning["examples"]] == ["sound.wav", "table.npy"]
    assert (warning["code"], warning["severity"], note["count"]) == ("passed-over", "warning", 2 + 12 + 1)
    with pytest.raises(package.UsageError, match="stream"):
        model.predict(folder / "g.tif")


def test_a_video_that_is_cut_short_is_an_error_in_a_folder_too(lanner, run, ffmpeg, tmp_path):
    ffmpeg("-i", "frames/%d.png", "clip.mp4")
    whole = (tmp_path / "clip.mp4").read_bytes()
    (tmp_path / "frames/cut.mp4").write_bytes(whole[: len(whole) // 2])
    assert lanner("predict", run, "frames", "--out", "found", "--json", expect=1).codes == ["damaged-video"]


@pytest.mark.parametrize("suffix", ["png", "webp", "tif", "gif"])
@pytest.mark.parametrize(("ink", "ground"), [(0, 255), (255, 0)])
def test_transparent_pixels_show_a_plain_ground(model, tmp_path, suffix, ink, ground):
    samples = np.full((40, 40, 4), ink, np.uint8)
    samples[..., 3] = np.pad(np.full((20, 20), 255), 10)
    Image.fromarray(samples).save(file := tmp_path / f"drawing.{suffix}", lossless=True)
    for source in file, Image.open(file), samples:
        pixels = model.predict(source).source.pixels()
        assert (pixels[0, 0].tolist(), pixels[20, 20].tolist()) == ([ground] * 3, [ink] * 3)


@pytest.mark.parametrize(
    ("name", "gain", "offset"),
    [
        ("10.png", 4, 0),
        ("12.png", 16, 0),
        ("16.tif", 257, 0),
        ("thermal.png", 3, 29000),
        ("unit.tif", 1 / 255, 0),
        ("celsius.tif", 0.2, -20),
    ],
)
def test_a_deep_picture_suits_a_model_of_8_bits(model, tmp_path, name, gain, offset):
    grey = np.tile(np.arange(256), (64, 1))
    values = (grey * gain + offset).astype(np.uint16 if isinstance(gain, int) else np.float32)
    values[0, 0], values[0, 1] = 0, 65535  # a dead and a stuck pixel
    Image.fromarray(values).save(tmp_path / name)
    for source in tmp_path / name, Image.fromarray(values):
        assert np.abs(model.predict(source).source.pixels()[1:, :, 0] - grey[1:]).max() <= 1


def heic_of(ffmpeg, folder, quarter_turns):
    """frames/5.png as an HEVC picture, in the fewest boxes that HEIF allows."""
    ffmpeg(
        "-i",
        "frames/5.png",
        "-vf",
        "pad=200:152",
        "-c:v",
        "libx265",
        "-x265-params",
        "log-level=none",
        "-pix_fmt",
        "yuv420p",
        "-tag:v",
        "hvc1",
        "one.mp4",
    )
    movie = (folder / "one.mp4").read_bytes()

    def box(kind, *parts):
        return (8 + sum(map(len, parts))).to_bytes(4, "big") + kind + b"".join(parts)

    def box_in_movie(kind):
        start = movie.index(kind) - 4
        return movie[start : start + int.from_bytes(movie[start : start + 4], "big")]

    picture, full = box_in_movie(b"mdat"), bytes(4)
    size = box(b"ispe", full, struct.pack(">II", 200, 152))
    properties = box(b"ipco", box_in_movie(b"hvcC"), size, box(b"irot", bytes([quarter_turns])))

    def head(offset):
        return box(b"ftyp", b"heic", full, b"mif1heic") + box(
            b"meta",
            full,
            box(b"hdlr", bytes(8), b"pict", bytes(13)),
            box(b"pitm", full, b"\0\1"),
            box(b"iloc", full, struct.pack(">BBHHHHII", 0x44, 0, 1, 1, 0, 1, offset, len(picture) - 8)),
            box(b"iinf", full, b"\0\1", box(b"infe", b"\2\0\0\0\0\1\0\0hvc1\0")),
            box(b"iprp", properties, box(b"ipma", full, struct.pack(">IHBBBB", 1, 1, 3, 0x81, 2, 0x83))),
        )

    return head(len(head(0)) + 8) + picture


def test_heic_is_read_upright_in_datasets_too(lanner, model, ffmpeg, tmp_path):
    (tmp_path / "data").mkdir()
    wanted = np.pad(Image.open(tmp_path / "frames/5.png"), ((0, 2), (0, 0), (0, 0))).astype(int)
    for turns in 0, 1:
        (file := tmp_path / f"data/{turns}.HEIC").write_bytes(heic_of(ffmpeg, tmp_path, turns))
        file.with_suffix(".txt").write_text("0 0.5 0.5 0.4 0.4\n")
        assert np.abs(model.predict(file).source.pixels() - np.rot90(wanted, turns)).mean() < 12
    (tmp_path / "data/classes.txt").write_text("diamond\n")
    assert lanner.json("check", "data")["splits"] == {"train": {"images": 2, "objects": 2}}


def test_captions_have_the_letters_of_any_script():
    """A letter that no font has is drawn as a box with its number, which differs from letter to letter too."""

    def ink(name):
        source = package.Source(None, 900, 100, is_labelled=True, _kept=np.full((100, 900, 3), 255, np.uint8))
        found = package.Detections(
            np.float32([[10, 60, 20, 70]]), np.ones(1), np.zeros(1, int), [name], None, source=source
        )
        return np.asarray(found.plot()).max(2) < 110

    # Each is one flat stroke, or a dot.
    for letter in "\u4e00", "\u30fc", "\u3161", "\u0640", "\u05be", "\u0970", "\u1390":
        rows = np.flatnonzero(ink(letter * 3).any(1))
        assert 0 < np.ptp(rows) + 1 <= 7, hex(ord(letter))
    assert (ink("\u043a\u0440\u0443\u0433") != ink("\u0434\u0438\u0441\u043a")).any()


def resident_bytes_of(process):
    """With its children's."""
    try:
        children = [
            int(word)
            for task in Path(f"/proc/{process}/task").iterdir()
            for word in (task / "children").read_text().split()
        ]
        own = re.search(r"^Pss: +(\d+)", Path(f"/proc/{process}/smaps_rollup").read_text(), re.MULTILINE)
    except OSError:
        return 0
    return (int(own[1]) << 10 if own else 0) + sum(map(resident_bytes_of, children))


def test_a_budget_covers_ffmpeg(lanner, run, ffmpeg, tmp_path):
    ffmpeg(
        "-i",
        "frames/%d.png",
        "-vf",
        "scale=2880:2160,pad=3840:2160:0:0:0x1e1e1e",
        "-preset",
        "ultrafast",
        "-pix_fmt",
        "yuv420p",
        "large.mp4",
    )
    peak = 0
    with lanner.start(
        "predict", run, "large.mp4", "--out", "found", "--memory", "500MiB", "--threshold", 0.3
    ) as process:
        while process.poll() is None:
            peak = max(peak, resident_bytes_of(process.pid))
            time.sleep(0.01)
        assert process.returncode == 0, process.stderr.read()
    assert 150 << 20 < peak < 500 << 20
    lanner("predict", run, "large.mp4", "--out", "whole", "--every", 12, "--no-pictures", "--threshold", 0.3)
    assert rows_in(tmp_path / "found")[0]["bbox"] == pytest.approx(rows_in(tmp_path / "whole")[0]["bbox"], abs=20)
    result = lanner("predict", run, "large.mp4", "--out", "found", "--memory", "300MiB", "--json", expect=3)
    assert "3840 x 2160" in result.diagnostic("not-enough-memory")["message"]
