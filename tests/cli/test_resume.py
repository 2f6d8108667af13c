"""Runs that are killed, stopped, changed and extended."""

import json
import os
import random
import resource
import signal
import time
from pathlib import Path

import pytest
from blobs import SMALLEST, write_blobs
from PIL import Image
from programs import wait_until

STEPS = 60
TWO_STAGE = ("--model", "faster-rcnn-lite")


@pytest.fixture(scope="module")
def data(tmp_path_factory):
    return write_blobs(tmp_path_factory.mktemp("data"))


def command(data, *more):
    return ("train", data, "--out", "run", *SMALLEST, "--steps", STEPS, "--json", *more)


@pytest.fixture(scope="module")
def uninterrupted(program_in, data):
    lanner = program_in()
    lanner(*command(data))
    return lanner


def weights(lanner):
    return (lanner.folder / "run" / "last.safetensors").read_bytes()


def checkpoints(lanner):
    return sorted((lanner.folder / "run" / "checkpoints").glob("step-*.safetensors"))


def last_step(lanner):
    return max((int(file.stem[5:]) for file in checkpoints(lanner)), default=-1)


def trainer_of(process):
    return int(Path(f"/proc/{process.pid}/task/{process.pid}/children").read_text())


def wait_for_step(lanner, process, step):
    wait_until(lambda: last_step(lanner) >= step, process)


def stopped_run(lanner, data, *more, stop=signal.SIGTERM):
    with lanner.start(*command(data, "--checkpoint-every", 10, *more)) as process:
        wait_for_step(lanner, process, 20)
        process.send_signal(stop)
        output, said = process.communicate()
    assert process.returncode == 75
    assert '"stopped"' in output
    assert f"note[stopped]: stopped on request; step {last_step(lanner)} is saved in run\n" in said
    assert "error" not in [one["severity"] for one in json.loads(output)["diagnostics"]]


def freeze_in_a_save(lanner, process):
    def is_saving():
        return any((lanner.folder / "run" / "checkpoints").glob(".*.partial"))

    trainer = trainer_of(process)
    while True:
        wait_until(is_saving, process)
        os.kill(trainer, signal.SIGSTOP)
        wait_until(lambda: ") T " in Path(f"/proc/{trainer}/stat").read_text())
        if is_saving():
            return
        os.kill(trainer, signal.SIGCONT)


def wait_a_moment(lanner, seconds):
    """On a fast machine, it ends with the next checkpoint, so that the run does not end before the kills do."""
    end, step = time.monotonic() + seconds, last_step(lanner)
    wait_until(lambda: time.monotonic() > end or last_step(lanner) > step)


def test_twenty_kills_change_no_bit(lanner, data, uninterrupted):
    generator = random.Random(0)
    for kill in range(20):
        with lanner.start(*command(data, "--checkpoint-every", 1 + kill % 2)) as process:
            if kill % 5 > 0:  # the others fall in start-up
                wait_for_step(lanner, process, last_step(lanner) + 1)
            if kill % 5 == 1:
                freeze_in_a_save(lanner, process)
            else:
                wait_a_moment(lanner, generator.uniform(0, 0.3 if kill % 5 > 0 else 1))
            process.kill()
            process.communicate()  # ends only once no orphan holds the pipes
        assert process.returncode == -signal.SIGKILL
        assert kill % 5 != 1 or any((lanner.folder / "run").rglob(".*.partial"))
        assert len(checkpoints(lanner)) <= 4
    assert lanner(*command(data)).json["steps"] == STEPS
    assert weights(lanner) == weights(uninterrupted)
    assert not any((lanner.folder / "run").rglob(".*.partial"))


@pytest.mark.parametrize(("stop", "damage"), [(signal.SIGINT, "cut"), (signal.SIGUSR1, "flip")])
def test_a_damaged_checkpoint_falls_back(lanner, data, uninterrupted, stop, damage):
    stopped_run(lanner, data, stop=stop)
    with checkpoints(lanner)[-1].open("r+b") as file:
        file.seek(5_000_000)
        file.truncate() if damage == "cut" else file.write(b"junk")
    report = lanner(*command(data)).json
    assert [one["kind"] for one in report["recoveries"]] == ["damaged-checkpoint"]
    assert weights(lanner) == weights(uninterrupted)


def test_a_killed_trainer_is_restarted_and_a_second_run_is_refused(lanner, data):
    with lanner.start(*command(data, "--checkpoint-every", 5, "--steps", 100)) as process:
        wait_for_step(lanner, process, 5)
        child = trainer_of(process)
        os.kill(child, signal.SIGSTOP)
        assert lanner(*command(data), expect=1).codes == ["run-in-use"]
        os.kill(child, signal.SIGKILL)
        wait_for_step(lanner, process, 15)
        process.terminate()
        output = process.communicate()[0]
    assert process.returncode == 75
    assert '"kind": "restarted"' in output


def test_changes_are_refused_and_another_plan_is_not(lanner):
    data = write_blobs(lanner.folder / "data")
    stopped_run(lanner, data, "--norm-group", 1)
    message = lanner(*command(data, "--batch", 4), expect=1).diagnostic("recipe-changed")["message"]
    assert "--batch was 2 and is now 4" in message

    label = data / "train" / "labels" / "3.txt"
    original = label.read_text()
    label.write_text("0 0.5 0.5 0.2 0.2\n")
    assert lanner(*command(data), expect=1).diagnostic("dataset-changed")["examples"][0]["file"] == "train/images/3.jpg"
    label.write_text(original)

    moved = data.rename(lanner.folder / "moved")
    report = lanner.json("train", moved, "--out", "run", "--micro-batch", 1, "--threads", 1, "--workers", 0)
    assert (report["steps"], report["plan"]["micro_batch"]) == (STEPS, 1)


def test_a_full_disk_keeps_the_last_checkpoint(lanner, data, uninterrupted):
    stopped_run(lanner, data)

    def limit_file_size():
        signal.signal(signal.SIGXFSZ, signal.SIG_IGN)
        resource.setrlimit(resource.RLIMIT_FSIZE, (10**6, 10**6))

    before = checkpoints(lanner)
    assert "disk-full" in lanner(*command(data), expect=3, preexec_fn=limit_file_size).codes
    assert checkpoints(lanner) == before
    assert lanner(*command(data)).json["recoveries"] == []
    assert weights(lanner) == weights(uninterrupted)


def test_a_finished_run_is_untouched_until_it_is_extended(lanner, data):
    def stamps():
        return {file: file.stat().st_mtime_ns for file in (lanner.folder / "run").rglob("*")}

    first = lanner(*command(data, "--steps", 3)).json
    before = stamps()
    again = lanner(*command(data, "--steps", 3)).json
    assert "--extend" in lanner(*command(data, "--steps", 6), expect=1).diagnostic("recipe-changed")["help"]
    lanner(*command(data, "--steps", 2, "--extend"), expect=2)
    assert stamps() == before
    assert again | {"diagnostics": []} == first | {"diagnostics": []}

    assert lanner(*command(data, "--steps", 6, "--extend")).json["steps"] == 6
    before = stamps()
    lanner(*command(data, "--steps", 6, "--extend"))
    assert stamps() == before


def test_patience_ends_a_run_that_does_not_improve(lanner, data):
    report = lanner(*command(data, *TWO_STAGE, "--lr", 1e-12, "--eval-every", 2, "--patience", 4)).json
    assert (report["status"], report["steps"]) == ("finished", 6)


def test_a_wild_rate_recovers_and_learns_or_fails_strictly(lanner, data):
    report = lanner(*command(data, *TWO_STAGE, "--lr", 10)).json
    assert "rolled-back" in [one["kind"] for one in report["recoveries"]]
    assert report["metrics"]["bbox"]["AP50"] > 0.2
    strict = lanner(*command(data, *TWO_STAGE, "--lr", 10, "--strict", "--out", "strict"), expect=4)
    assert "--lr 10" in strict.diagnostic("diverged")["help"]
    assert lanner(*command(data, *TWO_STAGE, "--lr", 10, "--steps", 1, "--out", "short"), expect=None).json[
        "recoveries"
    ]


def test_batches_share_a_canvas_unless_the_run_began_otherwise(lanner):
    data = write_blobs(lanner.folder / "data")
    for file in sorted(data.glob("train/images/*"))[::2]:
        Image.open(file).resize((40, 120)).save(file)
    words = ("train", "data", *SMALLEST, "--steps", 2, "--eval-every", 0)
    assert lanner.json(*words, "--out", "new")["recipe"]["batching"] == "canvas"
    lanner(*words, "--out", "old", "--batching", "shuffled")
    recipe = lanner.folder / "old/recipe.yaml"
    recipe.write_text(recipe.read_text().replace("batching: shuffled\n", ""))
    (lanner.folder / "old/.lanner-outputs").unlink()
    assert lanner.json(*words, "--out", "old", "--steps", 3, "--extend")["recipe"]["batching"] == "shuffled"
