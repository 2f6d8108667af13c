"""Exit code 0 means that the result is there, and is of what was asked."""

import ctypes
import shutil

import pytest
from blobs import QUICK, write_blobs
from PIL import Image
from programs import wait_until

TRAIN = ("train", "data", "--out", "run", "--model", "yolov6-n", *QUICK, "--steps", 2)


@pytest.fixture(scope="module")
def finished(program_in):
    lanner = program_in()
    write_blobs(lanner.folder / "data")
    return lanner.folder, lanner.json(*TRAIN)


@pytest.fixture
def user(finished, lanner):
    shutil.copytree(finished[0], lanner.folder, dirs_exist_ok=True)
    return lanner


@pytest.mark.parametrize("words", [("check", "data", "--json"), ("eval", "run", "data"), TRAIN, ("--version",)])
def test_a_result_that_cannot_be_written_is_a_failure(user, words):
    with open("/dev/full", "w") as full:
        assert "cannot write standard output" in user(*words, stdout=full, expect=3).stderr


def test_a_run_does_not_go_on_without_its_recipe(user):
    (user.folder / "run/recipe.yaml").unlink()
    assert "--weights run" in user(*TRAIN, "--json", expect=1).diagnostic("damaged-run")["help"]


def test_a_run_without_its_record_of_the_data_still_knows_its_classes(user):
    (user.folder / "run/dataset.json").unlink()
    assert "data-unchecked" in user(*TRAIN, "--json").codes
    settings = user.folder / "data/data.yaml"
    settings.write_text(settings.read_text().replace("green", "blue"))
    assert user(*TRAIN, "--json", expect=1).codes[-1] == "dataset-changed"


@pytest.mark.parametrize("damage", ["moved", "emptied", "flipped"])
def test_lost_best_weights_are_told_of_and_made_again(user, finished, damage):
    best = user.folder / "run/best.safetensors"
    if damage == "moved":
        best.unlink()
        assert "no-best-weights" in user("predict", "run", "data/val/images", "--out", "found", "--json").codes
    else:
        best.write_bytes(b"" if damage == "emptied" else best.read_bytes()[:-4] + b"junk")
    result = user(*TRAIN, "--json")
    assert "best-weights-lost" in result.codes
    assert result.json["metrics"] == user.json("eval", "run", "data")["metrics"] == finished[1]["metrics"]


def test_a_picture_that_is_replaced_during_a_run_is_left_out(lanner):
    data = write_blobs(lanner.folder / "data")
    with lanner.start(*TRAIN, "--steps", 24, "--workers", 0, "--json") as process:
        wait_until((lanner.folder / "run/recipe.yaml").exists, process)
        Image.new("RGB", (96, 72), "blue").save(data / "other.jpg")
        (data / "other.jpg").rename(data / "train/images/3.jpg")
        stdout, stderr = process.communicate()
    assert process.returncode == 0, stderr
    assert '"kind": "image-left-out"' in stdout
    assert "3.jpg has changed since it was checked" in stderr


def give_up_roots_right_to_write():
    drop_capability, override_permissions = 24, 1
    ctypes.CDLL(None).prctl(drop_capability, override_permissions, 0, 0, 0)


def test_a_finished_run_may_lie_in_a_read_only_folder(user, finished):
    (user.folder / "run/.lock").unlink()
    (user.folder / "run").chmod(0o555)
    assert user.json(*TRAIN, preexec_fn=give_up_roots_right_to_write)["metrics"] == finished[1]["metrics"]
    longer = user(*TRAIN, "--steps", 4, "--extend", "--json", expect=1, preexec_fn=give_up_roots_right_to_write)
    assert longer.codes[-1] == "cannot-write"
    (user.folder / "run").chmod(0o755)


def test_yaml_may_end_its_lines_with_carriage_returns(user):
    before = user.json("check", "data")
    settings = user.folder / "data/data.yaml"
    settings.write_bytes(settings.read_bytes().replace(b"\n", b"\r"))
    assert user.json("check", "data") == before
    (user.folder / "options.yaml").write_bytes((user.folder / "run/recipe.yaml").read_bytes().replace(b"\n", b"\r"))
    assert user.json("train", "data", "--out", "run", "--config", "options.yaml")["steps"] == 2


@pytest.mark.parametrize("more", [{}, {"PMI_SIZE": "4", "PMI_RANK": "0"}])
def test_a_command_in_a_slurm_shell_is_alone(user, more):
    shell = {"SLURM_STEP_NUM_TASKS": "4", "SLURM_PROCID": "0", "SLURM_PTY_PORT": "40405", "SLURM_TASK_PID": "1"}
    assert user.json(*TRAIN, env=shell | more)["status"] == "finished"
