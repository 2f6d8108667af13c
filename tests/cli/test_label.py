"""`lanner label` through its requests: what lands in the folder, which picture comes next, and what is refused."""

import json
import random
import resource
import shutil
import signal
import socket
import threading
from contextlib import ExitStack, suppress
from http.client import HTTPException

import numpy as np
import pytest
from blobs import label_of, write_blobs
from label_client import Client
from label_page import write_photos
from PIL import Image, ImageEnhance, ImageOps
from posed_data import write_arrows
from programs import wait_until

CAT = {"class": 0, "box": [10, 20, 60, 70]}
DOG = {"class": 1, "box": [70, 5, 90.5, 40]}


@pytest.fixture
def serve(lanner):
    """Starts a server on `photos`, which are made if need be, or on other paths."""
    with ExitStack() as stack:

        def serve(*words, count=12, out="labels", **options):
            if not words or str(words[0]).startswith("-"):
                words = ("photos", "--classes", "cat,dog", *words)
                if not (lanner.folder / "photos").exists():
                    write_photos(lanner.folder / "photos", count, size=(120, 90))
            process = stack.enter_context(lanner.start("label", *words, "--out", out, **options))
            stack.callback(process.kill)
            return Client(process)

        yield serve


def kill(client):
    client.process.kill()
    client.process.wait()


def confirm_all(client, objects=(CAT,)):
    pictures = []
    while picture := client.next():
        client.save(picture, list(objects))
        pictures.append(picture)
    return pictures


def labels_in(folder):
    """By the picture's stem, as any LabelMe reader finds them."""
    return {
        file.stem: [(shape["label"], shape["points"]) for shape in json.loads(file.read_text())["shapes"]]
        for file in folder.glob("[!.]*/*.json")
    }


def as_coco(lanner, data, out):
    """Each picture's annotations by its stem, with their classes' names."""
    lanner("convert", data, "--to", "coco", "--out", out)
    found = {}
    for file in (lanner.folder / out).rglob("*.json"):
        coco = json.loads(file.read_text())
        names = {one["id"]: one["name"] for one in coco["categories"]}
        for image in coco["images"]:
            own = [
                one | {"name": names[one["category_id"]]}
                for one in coco["annotations"]
                if one["image_id"] == image["id"]
            ]
            found[file.stem, image["file_name"].split("/")[-1]] = own
    return found


def test_the_folder_holds_what_is_confirmed_and_the_photos_stay_as_they_are(serve, lanner):
    client = serve()
    photos = {file: file.read_bytes() for file in (lanner.folder / "photos").iterdir()}
    first = client.next()
    client.save(first, [CAT | {"score": 0.5}], confirmed=False)
    assert labels_in(lanner.folder / "labels") == {}
    assert client.next() | {"objects": []} == first
    client.save(first, [CAT | {"score": 0.5}, DOG])
    empty = client.next()
    client.save(empty, [])
    client.save(client.next(), [DOG], confirmed=False)

    assert labels_in(lanner.folder / "labels") == {
        first["name"][:-4]: [("cat", [[10, 20], [60, 70]]), ("dog", [[70, 5], [90.5, 40]])],
        empty["name"][:-4]: [],
    }
    assert "score" not in next(lanner.folder.glob(f"labels/*/{first['name'][:-4]}.json")).read_text()
    assert sorted(map(len, as_coco(lanner, "labels", "coco").values())) == [0, 2]
    assert {file: file.read_bytes() for file in (lanner.folder / "photos").iterdir()} == photos

    client.save(first, [CAT], confirmed=False)
    assert list(labels_in(lanner.folder / "labels")) == [empty["name"][:-4]]
    client.process.send_signal(signal.SIGINT)
    assert client.process.wait() == 0
    assert "1 of 12 pictures are confirmed, and 2 are unfinished" in " ".join(client.process.stdout.read().split())


def test_every_fifth_picture_is_for_validation_and_each_comes_once(serve):
    pictures = confirm_all(serve(count=20))
    assert len({picture["name"] for picture in pictures}) == len(pictures) == 20
    assert [picture["split"] for picture in pictures] == (["train"] * 4 + ["val"]) * 4


def test_every_shape_reads_back_as_it_was_drawn(serve, lanner):
    client = serve(count=1)
    client("PUT", "classes/1", {"points": ["nose", "tail", "paw"]})
    objects = [
        CAT | {"outline": [[10, 20, 60, 20, 30, 70], [80, 10, 200, 10, 80, 50]]},
        DOG | {"points": [[75, 10, 2], [0, 0, 0], [80, 30, 1]]},
        {"class": 0, "oriented": [50, 40, 40, 20, 0.5]},
    ]
    client.save(picture := client.next(), objects)
    before = client("GET", f"pictures/{picture['id']}")["objects"]
    assert before[0]["box"] == [10, 10, 120, 70]
    assert before[1] == objects[1]
    assert before[2]["oriented"] == pytest.approx(objects[2]["oriented"])
    kill(client)
    assert serve("labels")("GET", f"pictures/{picture['id']}")["objects"] == before
    (masked, posed, turned) = next(iter(as_coco(lanner, "labels", "coco").values()))
    assert len(masked["segmentation"]) == 2
    assert posed["keypoints"] == [75, 10, 2, 0, 0, 0, 80, 30, 1]
    assert turned["bbox"][2] == pytest.approx(40 * np.cos(0.5) + 20 * np.sin(0.5), abs=0.05)


@pytest.mark.parametrize("seed", range(3))
def test_a_kill_at_any_moment_loses_no_save_that_was_answered(serve, lanner, seed):
    rng = random.Random(seed)
    client = serve("--weights", "absent")
    pictures = [client("GET", f"pictures/{one['id']}") for one in client("GET", "pictures?status=new")["pictures"]]
    answered, possible = {}, {}
    with suppress(OSError, HTTPException):
        for number in range(10_000):
            if number == 20:
                threading.Timer(rng.uniform(0, 0.05), client.process.kill).start()
            picture = rng.choice(pictures)
            change = [{"class": rng.randrange(2), "box": [1, 1, rng.randrange(9, 99), 50]}], rng.random() < 0.7
            possible = {picture["id"]: change}
            client.save(picture, *change)
            answered |= possible
    client.process.wait()
    lanner("check", "labels")

    again = serve()
    assert again.address == client.address
    on_disk = labels_in(lanner.folder / "labels")
    for key, (objects, confirmed) in answered.items():
        now = again("GET", f"pictures/{key}")
        if key in possible:
            assert now["objects"] in (objects, possible[key][0])
        else:
            assert (now["objects"], now["status"] == "confirmed") == (objects, confirmed)
        own = [(("cat", "dog")[one["class"]], [one["box"][:2], one["box"][2:]]) for one in now["objects"]]
        assert on_disk.get(now["name"][:-4]) == (own if now["status"] == "confirmed" else None)


def test_a_full_disk_refuses_the_save_and_keeps_the_last_one(serve, lanner):
    client = serve()
    client.save(picture := client.next(), [CAT])
    saved = labels_in(lanner.folder / "labels")
    resource.prlimit(client.process.pid, resource.RLIMIT_FSIZE, (100, resource.RLIM_INFINITY))
    assert client.save(picture, [CAT, DOG], expect=507)["code"] == "disk-full"
    client.save(other := client.next(), [DOG], expect=507)
    assert labels_in(lanner.folder / "labels") == saved
    assert client("GET", f"pictures/{picture['id']}")["objects"] == [CAT]
    resource.prlimit(client.process.pid, resource.RLIMIT_FSIZE, (resource.RLIM_INFINITY,) * 2)
    client.save(picture, [CAT, DOG])
    client.save(other, [DOG])
    assert sorted(map(len, labels_in(lanner.folder / "labels").values())) == [1, 2]


def test_two_tabs_get_two_pictures_and_neither_overwrites_the_other(serve, lanner):
    client = serve()
    mine, theirs = client.next("a"), client.next("b")
    assert mine["id"] != theirs["id"]
    client.save(dict(mine), [DOG])
    assert client.save(mine, [CAT], expect=409)["picture"]["objects"] == [DOG]
    assert client.next("b", skip=theirs["id"])["id"] != theirs["id"]
    assert lanner("label", "photos", "--out", "labels", "--json", expect=1).codes == ["folder-in-use"]


def test_a_picture_that_is_put_off_comes_last(serve):
    client = serve(count=4)
    first = client.next()
    client.next(skip=first["id"])
    assert [picture["id"] == first["id"] for picture in confirm_all(client)] == [False, False, False, True]


def test_near_copies_are_never_offered_but_a_fixed_cameras_pictures_are(serve, lanner):
    write_photos(photos := lanner.folder / "photos", 2, size=(640, 480))
    scene, room = (Image.open(file) for file in sorted(photos.iterdir()))
    shutil.copy(photos / "000.png", photos / "copy.png")
    scene.resize((320, 240)).save(photos / "small.jpg", quality=60)
    ImageOps.mirror(scene).save(photos / "mirrored.png")
    ImageEnhance.Brightness(scene).enhance(1.15).save(photos / "bright.png")
    for index in range(3):
        visited = room.copy()
        visited.paste("white", (100 + 90 * index, 200, 114 + 90 * index, 214))
        visited.save(photos / f"visit{index}.png")
    (photos / "cut.png").write_bytes((photos / "000.png").read_bytes()[:200])
    client = serve()
    names = [picture["name"] for picture in confirm_all(client)]
    assert len(names) == 5
    assert {"001.png", "visit0.png", "visit1.png", "visit2.png"} < set(names)
    kill(client)
    assert "picture-passed-over" in client.process.stderr.read()
    assert serve().next() is None


def test_names_that_clash_or_are_markup_keep_their_own_labels(serve, lanner):
    write_photos(photos := lanner.folder / "photos", 3, size=(120, 90))
    (photos / "b").mkdir()
    for file, name in zip(sorted(photos.glob("*.png")), ("<b>.png", "b/<b>.png", "<B>.PNG"), strict=True):
        file.rename(photos / name)
    exif = Image.Exif()
    exif[274] = 6
    Image.effect_mandelbrot((120, 90), (-2, -1, 1, 1), 50).save(photos / "turned.jpg", exif=exif)
    client = serve()
    (turned,) = (picture for picture in confirm_all(client) if picture["name"] == "turned.jpg")
    assert len(labels_in(lanner.folder / "labels")) == 4
    assert (turned["width"], turned["height"]) == (90, 120)
    assert Image.open(next(lanner.folder.glob("labels/*/turned.jpg"))).size == (90, 120)

    client("PUT", "classes/0", {"name": ' "</script>é '})
    assert {labels[0][0] for labels in labels_in(lanner.folder / "labels").values()} == {'"</script>é'}
    for body in {"name": "DOG"}, {"name": " "}, {"name": "a\nb"}, {"name": "x", "points": ["a", "A"]}:
        assert client("POST", "classes", body, expect=400)["code"] == "bad-class-name"


def test_it_answers_only_its_own_page(serve, lanner):
    client = serve()
    picture = client.next()
    path = f"pictures/{picture['id']}"
    body = {"revision": 0, "objects": [CAT], "confirmed": True}
    for status, address, headers in (
        (403, f"/{path}", {}),
        (403, f"/{'0' * 32}/{path}", {}),
        (403, path, {"Host": f"example.com:{client.port}"}),
        (403, path, {"Host": "127.0.0.1.example.com"}),
        (403, path, {"Origin": "http://example.com"}),
        (403, path, {"Origin": "http://127.0.0.1:1"}),
        (400, path, {"Content-Type": "text/plain"}),
        (404, "pictures/1", {}),
    ):
        assert client.exchange("PUT", address, body, headers)[0] == status, (address, headers)
    assert client.exchange("PUT", path, b" " * (9 << 20))[0] == 413
    for bad in b"{", b"[]", b'{"a":' + b"[" * 100_000 + b"]" * 100_000 + b"}":
        assert client.exchange("PUT", path, bad)[0] == 400
    for bad in {"class": 2}, {"class": -1}, {"box": [1, 2, 3]}, {"box": [0, 0, 1e30, 5]}, {"points": [[1, 1, 2]]}:
        client.save(picture, [CAT | bad], expect=400)
    for address in "../photos/000.png", "%2e%2e/photos/000.png", f"{path}/../../state", "label/../ui.js", "ui.js":
        assert client.exchange("GET", address)[0] == 404
    assert labels_in(lanner.folder / "labels") == {}

    # As at the near end of a tunnel.
    assert client.exchange("PUT", path, body, {"Host": "localhost:9", "Origin": "http://localhost:9"})[0] == 200
    with open(f"/proc/{client.process.pid}/net/tcp") as table:
        assert [row.split()[1] for row in table if f":{client.port:04X} 00000000:0000 0A" in row] == [
            f"0100007F:{client.port:04X}"
        ]


def test_it_refuses_before_it_writes(serve, lanner):
    write_photos(lanner.folder / "photos", 2)
    (lanner.folder / "mine").mkdir()
    (lanner.folder / "mine" / "notes.txt").write_text("mine")
    for words, code in (
        (("photos", "--out", "photos/labels"), "output-in-dataset"),
        (("photos", "--out", "photos"), "output-in-dataset"),
        (("photos", "--out", "mine"), "output-not-empty"),
        (("absent", "--out", "labels"), "no-such-data"),
    ):
        assert lanner("label", *words, "--json", expect=1).codes == [code]
    assert sorted(file.name for file in lanner.folder.glob("[mpl]*/*")) == ["000.png", "001.png", "notes.txt"]
    with socket.create_server(("127.0.0.1", 0)) as taken:
        words = ("photos", "--out", "labels", "--port", taken.getsockname()[1], "--json")
        assert lanner("label", *words, expect=3).codes == ["port-in-use"]
    settings = lanner.folder / "labels" / ".lanner-label" / "project.json"
    for text, code in ("{", "bad-label-folder"), ('{"format_version": 99}', "newer-format"):
        settings.write_text(text)
        assert lanner("label", "photos", "--out", "labels", "--json", expect=1).codes == [code]


@pytest.mark.parametrize("task", ["masks", "keypoints", "oriented"])
def test_a_dataset_goes_on_with_its_labels_and_splits(serve, lanner, task):
    data = lanner.folder / "data"
    write_blobs(data, outlines=True) if task == "masks" else write_arrows(data, task)
    expected = as_coco(lanner, "data", "expected")
    write_photos(data / "more", 1)
    client = serve("data", "--weights", "absent")
    assert client.state()["task"] == task
    assert client.next()["name"] == "more/000.png"
    kill(client)
    assert serve("data", "--weights", "absent").state()["counts"]["confirmed"] == len(list(data.rglob("*.jpg")))

    def summary(coco):
        numbers = [
            [*one["bbox"], *one.get("keypoints", []), *(one.get("segmentation") or [[]])[0]]
            for own in coco.values()
            for one in own
        ]
        return sorted((key[0], [one["name"] for one in own]) for key, own in coco.items()), sorted(map(sum, numbers))

    (names, sums), (expected_names, expected_sums) = summary(as_coco(lanner, "labels", "found")), summary(expected)
    assert names == expected_names
    assert sums == pytest.approx(expected_sums, abs=0.1)


def test_what_another_program_changes_in_the_folder_is_kept(serve, lanner):
    client = serve(count=3)
    edited, cleared, _ = confirm_all(client)
    kill(client)
    file, other = (next(lanner.folder.glob(f"labels/*/{one['name'][:-4]}.json")) for one in (edited, cleared))
    document = json.loads(file.read_text())
    document["shapes"].append({"label": "owl", "shape_type": "rectangle", "points": [[1, 2], [30, 40]]})
    file.write_text(text := json.dumps(document))
    other.unlink()

    client = serve()
    assert client.next()["id"] == cleared["id"]
    edited = client("GET", f"pictures/{edited['id']}")
    assert edited["objects"] == [CAT, {"class": 2, "box": [1, 2, 30, 40]}]
    assert file.read_text() == text
    client.save(edited, [DOG])
    assert [kept.read_text() for kept in lanner.folder.glob("labels/.lanner-label/replaced/*")] == [text]


def test_an_audits_suspects_come_first_until_they_are_confirmed(serve, lanner):
    write_blobs(lanner.folder / "data", splits=(("train", 4), ("val", 2)))
    suspect = {"file": "data/train/images/2.jpg", "kind": "wrong-class", "bbox": [5, 6, 20, 30], "class": "red"}
    (lanner.folder / "audit").mkdir()
    (lanner.folder / "audit" / "audit.json").write_text(
        json.dumps({"format_version": 1, "suspects": [suspect | {"suggested_class": "green"}]})
    )
    assert lanner("label", "audit", "--out", "labels", "--json", expect=1).codes == ["suspects-elsewhere"]
    client = serve("data", "audit")
    picture = client.next()
    assert (picture["name"], picture["status"]) == ("train/images/2.jpg", "suspect")
    assert picture["suspects"] == [{"box": [5, 6, 25, 36], "class": 0, "reason": 'This "red" looks like "green".'}]
    client.save(picture, [picture["objects"][0] | {"class": 1}])
    assert client.next() is None
    kill(client)
    assert serve("data", "audit").next() is None
    assert labels_in(lanner.folder / "labels" / "train" / "..")["2"][0][0] == "green"


def test_a_videos_frames_are_pictures_and_keep_their_labels(serve, lanner):
    write_photos(lanner.folder / "stills", 6, size=(120, 90))
    first, *rest = (Image.open(file) for file in sorted((lanner.folder / "stills").iterdir()))
    first.save(lanner.folder / "clip.gif", save_all=True, append_images=rest, duration=600)
    client = serve("clip.gif", "--classes", "cat")
    client.save(picture := client.next(), [CAT])
    kill(client)
    assert serve("clip.gif").state()["counts"].items() >= {"pictures": 6, "confirmed": 1}.items()
    assert list(labels_in(lanner.folder / "labels")) == [picture["name"][:-4]]
    assert picture["name"].startswith("clip-0")


def test_labelling_goes_on_where_no_model_can_be_had(serve):
    client = serve()
    assert len(confirm_all(client)) == 12
    wait_until(lambda: client.state()["model"]["state"] == "failed", client.process)
    key = client("GET", "pictures")["pictures"][0]["id"]
    client("POST", f"pictures/{key}/outline", {"clicks": [[5, 5, 1]]}, expect=400)
    assert client.state()["outliner"]["state"] == "failed"


def test_drafts_learn_from_what_is_confirmed_and_the_button_trains(serve, lanner):
    images = write_blobs(lanner.folder / "data", splits=(("train", 40),)) / "train" / "images"
    shutil.copytree(images, lanner.folder / "photos")
    client = serve("--weights", "none", "--time", "1s")
    for _ in range(15):
        picture = client.next()
        name, box = label_of(images / picture["name"])
        client.save(picture, [{"class": int(name == "green"), "box": box}])
    wait_until(lambda: client.state()["model"]["learned_change"] == 15, client.process)
    model = client.state()["model"]
    assert (model["learned_from"], model["judged_on"]) == (12, 3)
    assert model["curve"][-1] == {"pictures": 12, "ap": model["ap"]}

    right = 0
    for tab in "abcdefgh":
        picture = client.next(tab)
        name, box = label_of(images / picture["name"])
        right += any(
            one["class"] == (name == "green") and np.abs(np.subtract(one["box"], box)).max() < 10
            for one in picture["objects"]
        )
    assert right >= 5

    assert (
        client("POST", "train", {})["final"]["command"]
        == "lanner train labels --out labels-run --time 1s --weights none"
    )
    wait_until(lambda: client.state()["final"]["state"] != "training", client.process)
    final = client.state()["final"]
    assert (final["state"], "time-too-short" in final["message"]) == ("failed", True)
