"""Fixtures for the tests that run the built program."""

import fcntl
import json
import os
import resource
import shutil
from functools import cache

import pytest
from blobs import QUICK, SAME_THREADS, write_blobs
from posed_data import write_arrows
from programs import BIN, CHECKOUT, Program

CORES = sorted(os.sched_getaffinity(0))


def pytest_collection_modifyitems(items):
    """The longest files first. Those that only check data are many and short, and let the workers end together."""
    items.sort(key=lambda item: item.path.name.startswith("test_check"))


@pytest.hookimpl(wrapper=True)
def pytest_runtest_setup(item):
    """Each worker keeps to cores of its own: threads that share a core spend much of their time waking each other."""
    workers = int(os.environ.get("PYTEST_XDIST_WORKER_COUNT", 1))
    if 1 < workers <= len(CORES) and not item.get_closest_marker("every_core"):
        os.sched_setaffinity(0, CORES[int(os.environ["PYTEST_XDIST_WORKER"].removeprefix("gw")) :: workers])
    return (yield)


@pytest.hookimpl(wrapper=True)
def pytest_runtest_teardown():
    os.sched_setaffinity(0, CORES)
    return (yield)


@pytest.fixture(scope="session")
def program_in(tmp_path_factory):
    """Makes a Program for fixtures that outlive one test: program_in() or program_in(folder, name)."""

    def make(folder=None, name="lanner"):
        return Program(BIN / name, folder or tmp_path_factory.mktemp(name))

    return make


@pytest.fixture(scope="session")
def run_of(program_in, tmp_path_factory):
    """Trains each model once, on diamonds or arrows. Gives a Program beside `data` and `run`, and its report."""
    own_temp = tmp_path_factory.getbasetemp()
    all_workers_temp = own_temp.parent if "PYTEST_XDIST_WORKER" in os.environ else own_temp

    def train_once(folder, model):
        lanner = program_in(folder)
        task = {"pose": "keypoints", "obb": "oriented"}.get(model.split("-")[-1])
        if task:
            write_arrows(folder / "data", task)
        else:
            write_blobs(folder / "data", splits=(("train", 24), ("val", 6)), size=(200, 150), outlines=True)
        own = ("--steps", 200, "--batch", 8, "--augment", "flip") if "yolo" in model else ()
        own = ("--steps", 200, "--batch", 4, "--views", 4, "--edges", "on") if "quick" in model else own
        own = ("--steps", 200, "--batch", 4) if "live" in model else own
        own = (
            ("--size", 48, "--batch", 4, "--steps", 100, "--lr", 5e-4, "--eval-every", 100, "--augment", "none")
            if "detr" in model
            else own
        )
        own = (*own, "--steps", 300, "--augment", "flip,rotate") if task else own
        options = ("--model", model, *QUICK, "--size", 96, "--steps", 120, "--augment", "flip,crop,rotate", *own)
        (folder / "report.json").write_text(
            lanner("train", "data", "--out", "run", *options, *SAME_THREADS, "--json").stdout
        )

    @cache
    def train(model):
        original = all_workers_temp / f"trained-{model}"
        with open(f"{original}.lock", "w") as lock:
            fcntl.flock(lock, fcntl.LOCK_EX)
            if not (original / "report.json").exists():
                train_once(original, model)
        lanner = program_in()
        shutil.copytree(original, lanner.folder, copy_function=os.link, dirs_exist_ok=True)
        return lanner, json.loads((original / "report.json").read_text())

    return train


@pytest.fixture
def lanner(program_in, tmp_path):
    return program_in(tmp_path)


@pytest.fixture
def write_pair(tmp_path):
    """Writes a ground truth and results, each given as JSON values or as bytes."""

    def write(truth, results):
        files = {"truth": tmp_path / "truth.json", "results": tmp_path / "results.json"}
        for file, content in zip(files.values(), (truth, results), strict=True):
            file.write_bytes(content if isinstance(content, bytes) else json.dumps(content).encode())
        return files

    return write


@pytest.fixture
def evaluate(lanner, write_pair):
    """Runs `lanner eval` on such a pair."""

    def run(truth, results, *words, expect=0):
        write_pair(truth, results)
        return lanner("eval", "--truth", "truth.json", "--results", "results.json", *words, "--json", expect=expect)

    return run


@pytest.fixture(scope="session")
def shared_data():
    folder = CHECKOUT.parent / "shared" / "data"
    if not folder.is_dir():
        pytest.skip("the real datasets in ../shared/data are not on this machine")
    return folder


@pytest.fixture(scope="session")
def pypi_python():
    """A Python that also has OpenVINO, OpenCV 5, supervision, MLflow and Jupyter."""
    folder = CHECKOUT / ".toolchain" / "pypi"
    if not (folder / ".ready").exists():
        pytest.skip("`make pypi-tools`, which needs a network, has not run")
    return folder / "bin" / "python"


@pytest.fixture
def in_pypi_python(pypi_python, tmp_path):
    """Runs it with this package, and with at most 6 GiB of data. Gives what it printed."""
    python = Program(pypi_python, tmp_path)
    python.env |= {"PYTHONPATH": f"{CHECKOUT / 'build' / 'python'}:{CHECKOUT / 'tests' / 'cli'}"}

    def run(*words, **options):
        return python(
            *words, preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_DATA, (6 << 30,) * 2), **options
        ).stdout

    return run
