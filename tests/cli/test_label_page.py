"""The page of `lanner label`, by mouse and keyboard in Chromium, against the real server and its files."""

import json
import resource
from contextlib import ExitStack

import chromium
import numpy as np
import pytest
from blobs import write_blobs
from label_page import MARK_COLOUR, SIZE, LabelPage, serving, write_photos

BOX = ("cat", "rectangle", [40, 50, 140, 130])
OTHER_BOX = ("cat", "rectangle", [200, 150, 300, 250])


@pytest.fixture(scope="module")
def browser(tmp_path_factory):
    if not chromium.PROGRAM:
        pytest.skip("there is no Chromium")
    browser = chromium.Chromium(tmp_path_factory.mktemp("profile"))
    yield browser
    browser.close()


@pytest.fixture
def start(browser, lanner):
    """Starts a server and opens its page, which has it as `server`. With `beside`, it opens a second tab instead."""
    with ExitStack() as stack:
        pages = []

        def start(*words, classes="cat,dog", count=4, beside=None, **photos):
            if not (lanner.folder / "photos").exists():
                write_photos(lanner.folder / "photos", count, **photos)
            words = (*words, "--classes", classes) if classes else words
            server = beside.server if beside else stack.enter_context(serving(lanner, *words))
            pages.append(page := LabelPage(browser, server.address, lanner.folder / "labels"))
            stack.callback(page.close)
            page.server = server
            return page.open()

        yield start
        assert [problem for page in pages for problem in page.problems] == []


def draw(page, box):
    page.stroke(box[2][:2], box[2][2:])


def test_a_first_visit_names_classes_which_stay_text(start):
    page = start(classes=None)
    name = "<img src=x onerror=alert(1)>"
    page.press("Escape")
    page.click_on("#welcome [name=names]")
    page.type(f"cat, {name}")
    page.press("Enter")
    page.wait_for("!welcome.open")
    page.press("2")
    draw(page, BOX)
    assert name in page.text("#classes")
    assert name in page.text("#objects")
    assert page.value("document.querySelectorAll('aside img, main img').length") == 0
    first = page.leave_by("Enter")
    assert page.labels_of(first) == [(name, *BOX[1:])]

    page.point_at(page.place_of("#classes .row", "<img"))
    page.click_on("#classes .on-hover")
    page.type("dog")
    page.press("Enter")
    page.place_of("#classes .row", "dog")
    assert page.labels_of(first) == [("dog", *BOX[1:])]


def test_boxes_are_drawn_moved_resized_and_deleted(start):
    page = start()
    page.stroke((140, 130), (40, 50))
    # What was just drawn is not selected: the key is for the next box, and a drag inside draws.
    page.press("2")
    page.stroke((80, 80), (120, 110))
    page.stroke((300, 200), (410, 305))
    page.stroke((200, 20), (250, 60))
    page.stroke((200, 100), (250, 140))

    page.clicks((60, 70))
    page.stroke((60, 70), (70, 90))
    page.stroke((150, 150), (170, 160))
    page.stroke((50, 95), (30, 0))
    page.press("ArrowRight", "Shift ArrowDown", "Escape")
    page.clicks((220, 40))
    page.press("Delete")
    page.point_at(page.on_screen((220, 120)))
    page.press("x")
    page.press("Ctrl z", "Ctrl z", "Ctrl y")
    # A second click takes the box beneath.
    page.clicks((100, 100), (100, 100))
    page.press("2", "Escape")
    page.clicks((350, 250))
    page.stroke((350, 250), (390, 200))
    page.press("1")
    assert page.confirm() == [
        ("dog", "rectangle", [31, 80, 171, 170]),
        ("dog", "rectangle", [80, 80, 120, 110]),
        ("cat", "rectangle", [300, 150, 400, 250]),
        ("dog", "rectangle", [200, 100, 250, 140]),
    ]


def corners(numbers):
    return sorted(zip(numbers[::2], numbers[1::2], strict=True))


def test_oriented_boxes_are_drawn_resized_and_turned(start):
    page = start()
    page.press("r")
    page.stroke((60, 60), (140, 120))
    page.clicks((85, 110))
    page.stroke((220, 100), (320, 100))
    page.clicks((250, 140), (270, 120))
    knob = np.subtract(page.on_screen((270, 100)), (0, 24)).tolist()
    page.drag(knob, page.on_screen((350, 123)), holding="Shift")
    page.stroke((270, 170), (270, 200))
    first, second = page.confirm()
    assert (first[1], corners(first[2])) == ("oriented_rectangle", [(45, 80), (60, 60), (125, 140), (140, 120)])
    assert corners(second[2]) == [(250, 70), (250, 200), (290, 70), (290, 200)]


def test_outlines_are_drawn_and_their_corners_edited(start):
    page = start()
    page.press("p")
    page.clicks((50, 50), (150, 50), (300, 20))
    page.press("Backspace")
    page.clicks((150, 150), (50, 150), (51, 51))
    page.clicks((100, 100), holding="Ctrl")
    page.stroke((150, 150), (170, 180))
    page.stroke((100, 50), (100, 20))
    page.point_at(page.on_screen((50, 150)))
    page.press("x")
    page.click_on("#selection button", "Draw a part")
    page.stroke((250, 200), (300, 200), (300, 250))
    page.press("Enter")
    name = page.name
    assert page.confirm() == [
        ("cat", "polygon", [50, 50, 100, 20, 150, 50, 170, 180]),
        ("cat", "polygon", [250, 200, 300, 200, 300, 250]),
    ]
    one, other = (shape["group_id"] for shape in page.shapes(name))
    assert one == other is not None


def test_keypoints_are_named_placed_and_hidden(start):
    page = start()
    page.press("k")
    page.click_on("#hint button")
    page.click_on("#class-dialog textarea")
    page.type("nose\near\npaw\ntail")
    page.click_on("#class-dialog button", "Save")
    page.wait_for("!document.querySelector('dialog[open]')")
    draw(page, BOX)
    page.clicks((60, 60), (70, 100))
    page.press("Ctrl z")
    assert "ear" in page.text("#hint")
    page.clicks((80, 60), button="right")
    page.press("x")
    page.clicks((120, 120))
    page.stroke((60, 60), (55, 75))
    page.clicks((120, 120), button="right")
    name = page.name
    points = [("nose", "point", [55, 75]), ("ear", "point", [80, 60]), ("tail", "point", [120, 120])]
    assert page.confirm() == [BOX, *points]
    assert [shape.get("difficult", False) for shape in page.shapes(name)[1:]] == [False, True, True]


def test_clicks_and_boxes_give_masks(start):
    page = start()
    asked = []

    def outline(_, body):
        if not body:
            return 200, {"box": None, "outline": None}
        asked.append({key: np.round(value).tolist() for key, value in body.items()})
        x, y = body["box"][:2] if "box" in body else body["clicks"][0][:2]
        return 200, {"outline": [[x, y, x + 10 * len(asked), y, x, y + 30]]}

    page.intercept({"*/outline": outline})
    draw(page, BOX)
    page.press("o", "m")
    page.clicks((200, 100))
    page.clicks((230, 110), holding="Shift")
    page.clicks((205, 105), button="right")
    # Enter waits for the answers that are still to come.
    assert page.confirm() == [
        ("cat", "polygon", [40, 50, 50, 50, 40, 80]),
        ("cat", "polygon", [200, 100, 240, 100, 200, 130]),
    ]
    assert asked[0] == {"box": BOX[2]}
    assert asked[-1] == {"clicks": [[200, 100, 1], [230, 110, 1], [205, 105, 0]]}


def test_where_no_mask_can_be_made_the_page_says_why(start):
    page = start()
    page.press("m")
    page.clicks((200, 100))
    page.place_of("#notice", "sam2.1")
    assert page.text("#objects") == ""


def test_suspects_open_with_their_reasons_and_take_any_class(start, lanner):
    write_blobs(lanner.folder / "photos", splits=(("train", 4), ("val", 2)), size=SIZE)
    _, x, y, width, height = map(float, (lanner.folder / "photos/train/labels/2.txt").read_text().split())
    box = (np.array([x - width / 2, y - height / 2, width, height]) * (SIZE * 2)).tolist()
    suspects = [
        {"file": "photos/train/images/2.jpg", "kind": kind, "bbox": box, "class": name, "suggested_class": "green"}
        for kind, box, name in (("wrong-class", box, "red"), ("missing", [5, 6, 20, 30], "green"))
    ]
    (lanner.folder / "audit.json").write_text(json.dumps({"format_version": 1, "suspects": suspects}))
    page = start("audit.json", classes=None)
    assert 'looks like "green"' in page.text("#suspects")
    page.press("2")
    page.settle()
    # The other suspect is not forgotten for the first change.
    assert "may be missing" in page.open().text("#suspects")
    page.click_on("#suspects button", "Add this box")
    page.press("Enter")
    page.place_of("#empty", "Every picture is confirmed")
    changed, added = page.labels_of("2.jpg")
    assert (changed[0], added) == ("green", ("green", "rectangle", [5, 6, 25, 36]))


def test_drafts_are_dashed_and_one_key_accepts_a_crowd(start):
    page = start()
    picture = page.ask(f"pictures/{page.ask('pictures?status=new&offset=0&limit=1')['pictures'][0]['id']}")
    boxes = [[10 + 15 * i, 10 + 15 * j, 30 + 15 * i, 30 + 15 * j] for i in range(15) for j in range(10)]
    boxes.append([100, 250, 300, 280])
    drafted = [picture | {"objects": [{"class": 0, "box": box, "score": 0.8} for box in boxes]}]
    page.intercept({"*/next": lambda *_: (200, drafted.pop()) if drafted else None})
    page.value("sessionStorage.clear()")
    page.open()

    def share_of_line():
        (left, top), (right, _) = np.round([page.on_screen((110, 250)), page.on_screen((290, 250))]).astype(int)
        return (page.pixels()[top - 1, left:right, 1] > 160).mean()

    assert 0.4 < share_of_line() < 0.8
    page.stroke((2, 2), (250, 28), holding="Ctrl")
    page.press("Delete")
    page.click_on("#objects li:nth-child(2) .row")
    page.drag(page.place_of("#objects li:nth-child(4) .row"), holding="Shift")
    page.press("Delete")
    kept = [box for box in boxes if box[1] > 10]
    name = page.leave_by("e")
    assert [numbers for *_, numbers in page.labels_of(name)] == kept[:1] + kept[4:]
    assert not any("score" in shape for shape in page.shapes(name))
    page.leave_by("a")
    assert share_of_line() > 0.95


def test_a_small_thing_in_a_long_picture_is_labelled_where_it_is_seen(start):
    mark = [9000, 100, 9024, 116]
    page = start(count=2, size=(12000, 300), mark=mark)
    page.turn_wheel(page.place_of("#stage"), -2000)
    page.place_of("#overview")
    overview = page.value("overview.getBoundingClientRect().toJSON()")
    page.drag((overview["x"] + overview["width"] * 0.75, overview["y"] + overview["height"] / 2))
    page.drag((700, 300), (650, 340), button="right")
    rows, columns = np.nonzero(np.abs(page.pixels()[: int(overview["y"])] - MARK_COLOUR).max(axis=2) < 100)
    page.drag((int(columns.min()), int(rows.min())), (int(columns.max()) + 1, int(rows.max()) + 1))
    assert page.confirm() == [("cat", "rectangle", mark)]


def test_any_of_many_classes_is_found_by_typing(start):
    page = start(classes=",".join(f"kind {number}" for number in range(90)))
    draw(page, BOX)
    page.clicks((90, 90))
    page.press("c")
    page.type("nd 8")
    page.press("ArrowDown", "ArrowDown", "Enter", "Escape", "c", *"bus", "Enter")
    page.place_of("#classes .current", "bus")
    page.wait_for("!classes.innerText.includes('Add')")
    draw(page, OTHER_BOX)
    assert [label for label, *_ in page.confirm()] == ["kind 81", "bus"]


def test_a_list_is_gone_through_in_order_while_it_changes(start):
    page = start(count=5)
    for _ in range(4):
        draw(page, BOX)
        page.leave_by("Enter")
    listed = [picture["name"] for picture in page.ask("pictures?status=confirmed")["pictures"]]
    page.press("g")
    page.click_on("#browser .card", listed[0])
    page.place_of("#picture-name", listed[0])
    page.settle()
    page.click_on("#unconfirm")
    opened = [page.leave_by("d")]
    draw(page, OTHER_BOX)
    opened += [page.leave_by("Enter"), page.leave_by("Enter"), page.name]
    assert opened == listed
    assert page.file_of(listed[0]) is None


def test_pictures_are_put_off_found_empty_and_gone_back_to(start):
    page = start()
    page.press("Enter")
    page.place_of("#notice", "Nothing is labelled")
    put_off = page.leave_by("s")
    draw(page, BOX)
    page.press("Enter", is_repeat=True)
    page.press("n")
    page.place_of("#notice", "again")
    assert page.file_of() is None
    emptied = page.leave_by("n")
    assert (page.file_of(put_off), page.shapes(emptied)) == (None, [])

    page.leave_by("a")
    page.press("Ctrl z")
    page.settle()
    assert (page.name, page.text("#status"), page.file_of()) == (emptied, "Draft", None)
    assert page.confirm() == [BOX]

    page.press("g")
    page.click_on("#browser .card", emptied)
    page.place_of("#status", "Confirmed")
    draw(page, OTHER_BOX)
    page.settle()
    assert page.labels_of(emptied) == [BOX, OTHER_BOX]
    assert page.open().name == emptied


def test_the_browser_makes_only_the_thumbnails_in_sight(start):
    page = start(count=300, size=(32, 24))
    page.press("g")
    page.place_of("#browser .card")
    last = page.ask("pictures?status=new&offset=298&limit=2")["pictures"]
    page.turn_wheel(page.place_of("#thumbnails"), 100_000)
    page.place_of("#browser .card", last[1]["name"])
    assert page.value("document.querySelectorAll('.card').length") < 60
    page.wait_for("[...document.querySelectorAll('.card img')].every((image) => image.naturalWidth)")
    page.click_on("#browser .card", last[0]["name"])
    page.place_of("#picture-name", last[0]["name"])
    page.settle()
    page.leave_by("n")
    assert page.name == last[1]["name"]


@pytest.mark.parametrize(("answer", "kept"), [("Keep mine", 2), ("Take theirs", 1)])
def test_a_second_tab_asks_before_it_overwrites(start, answer, kept):
    first = start()
    draw(first, BOX)
    name = first.leave_by("Enter")
    first.leave_by("a")
    second = start(beside=first)
    second.leave_by("a")
    second.clicks((90, 90))
    second.press("2")
    second.settle()
    draw(first, OTHER_BOX)
    first.place_of("#conflict")
    first.press("Enter")
    assert first.labels_of(name) == [("dog", *BOX[1:])]
    first.click_on("#conflict button", answer)
    first.wait_for(f"objects.children.length === {kept}")
    first.stroke((10, 200), (60, 260))
    first.settle()
    assert first.labels_of(name)[:-1] == ([BOX, OTHER_BOX] if answer == "Keep mine" else [("dog", *BOX[1:])])


def test_a_lost_answer_is_no_conflict(start):
    page = start()
    losses = ["lose"]
    page.intercept({"*/pictures/*": lambda method, _: losses.pop() if method == "PUT" and losses else None}, "Response")
    page.press("r")
    page.stroke((140, 120), (60, 60))
    page.clicks((85, 110))
    page.place_of("#trouble", "Not saved")
    page.press("b")
    draw(page, OTHER_BOX)
    page.settle()
    assert [kind for _, kind, _ in page.confirm()] == ["oriented_rectangle", "rectangle"]


def test_work_outlasts_a_full_disk_and_a_reload(start):
    page = start()
    _, most = resource.prlimit(page.server.pid, resource.RLIMIT_FSIZE)
    resource.prlimit(page.server.pid, resource.RLIMIT_FSIZE, (0, most))
    name = page.name
    draw(page, BOX)
    page.press("Enter")
    page.place_of("#trouble", "Not saved")
    page.open()
    assert (page.name, page.text("#saved"), page.text("#objects").split()) == (name, "Not saved", ["cat"])
    assert page.file_of() is None
    resource.prlimit(page.server.pid, resource.RLIMIT_FSIZE, (most, most))
    page.settle()
    assert page.labels_of(name) == [BOX]
    assert page.value("localStorage.length") == 0


def test_work_outlasts_a_killed_server(start, lanner):
    page = start()
    name = page.name
    draw(page, BOX)
    page.settle()
    page.server.kill()
    page.server.wait()
    draw(page, OTHER_BOX)
    page.press("Enter")
    page.place_of("#trouble", "does not answer")
    with serving(lanner):
        page.settle()
        assert page.labels_of(name) == [BOX, OTHER_BOX]


def test_the_panel_shows_the_model_and_one_button_trains(start):
    page = start()
    state = page.ask("state")
    curve = [{"pictures": 10, "ap": 0.1}, {"pictures": 20, "ap": 0.3}, {"pictures": 30, "ap": 0.41}]
    state["model"] |= {"state": "ready", "ap50": 0.724, "ap": 0.41, "curve": curve, "advice": "More <labels> help."}
    state["counts"]["confirmed"] = 30
    final = {"state": "training", "command": "lanner train 'a <b>'", "fraction": 0.25, "message": ""}
    page.intercept(
        {"*/state": lambda *_: (200, state), "*/train": lambda *_: state.update(final=final) or (200, state)}
    )
    page.open()
    assert all(words in page.text("#model") for words in ("0.72", "0.41", "More <labels> help."))
    heights = page.value("[...document.querySelectorAll('.chart circle')].map((dot) => -dot.cy.baseVal.value)")
    assert np.corrcoef(heights, [point["ap"] for point in curve])[0, 1] == pytest.approx(1)
    page.click_on("#train")
    page.place_of("#final")
    assert (page.text("#final-command"), page.text("#train")) == (final["command"], "Final model: 25%")


def test_the_page_follows_dark_mode_and_fits_a_laptop(start):
    page = start()
    for scheme, is_light in (("light", True), ("dark", False)):
        page.call("Emulation.setEmulatedMedia", features=[{"name": "prefers-color-scheme", "value": scheme}])
        assert (page.pixels()[:48].mean() > 128) == is_light
    controls = page.value(
        "[...document.querySelectorAll('[data-command]')].map((one) => one.getBoundingClientRect().toJSON())"
    )
    assert all(box["right"] <= 1366 and box["bottom"] <= 768 for box in controls)
    page.press("?")
    assert "Put it off" in page.text("#help[open]")
