"""Several ranks on the CPU, through MPI."""

import json
import os
import re
import shutil
import signal
import subprocess
import time

import numpy as np
import pytest
from blobs import QUICK, SMALLEST, write_blobs
from programs import CHECKOUT, PATIENCE, wait_until
from safetensors.numpy import load_file

MPIEXEC = CHECKOUT / ".toolchain/build/bin/mpiexec"

# A rank that waits keeps its core busy.
pytestmark = pytest.mark.every_core


@pytest.fixture(scope="module")
def data(tmp_path_factory):
    return write_blobs(tmp_path_factory.mktemp("data"), splits=(("train", 8), ("val", 5)), outlines=True)


def command(data, out, *more):
    return ("train", data, "--out", out, *QUICK, "--optimizer", "sgd", "--steps", 3, "--json", *more)


def under_mpiexec(lanner, *words):
    return subprocess.run(
        [MPIEXEC, *map(str, words)], cwd=lanner.folder, env=lanner.env, capture_output=True, text=True, timeout=PATIENCE
    )


def up_to_rounding(document):
    """A score's last bits depend on the images that share its micro-batch."""
    return json.loads(json.dumps(document), parse_float=lambda text: pytest.approx(float(text), rel=1e-5))


def assert_same_weights(lanner, data, runs, options):
    """Beside the distance that the steps have moved them."""
    lanner(*command(data, "start", *options, "--steps", 1, "--lr", 1e-12))
    start, one, two = (load_file(lanner.folder / run / "last.safetensors") for run in ("start", *runs))
    for names in [name for name in start if "running" not in name], [name for name in start if "running" in name]:
        moved, apart = (sum(np.square(other[name] - one[name]).sum() for name in names) for other in (start, two))
        assert apart <= 1e-4 * moved


@pytest.mark.parametrize(
    "options",
    [
        ("--model", "mask-rcnn-lite", "--batch", 3),
        ("--model", "faster-rcnn-lite", "--batch", 1),
        ("--model", "condinst-lite", "--batch", 4),
        ("--model", "yolov6-n", "--batch", 5, "--norm-group", 2, "--size", 128),
        ("--model", "yolov6-n", "--batch", 4, "--size", 128),
        ("--model", "quick-seg", "--batch", 8, "--views", 2),
        ("--model", "rf-detr-seg-nano", "--batch", 3, "--size", 48, "--lr", 0.03),
    ],
    ids=[
        "two-stage",
        "two-stage, one rank empty",
        "batch totals",
        "one-stage",
        "one-stage, one rank empty",
        "cached features",
        "queries",
    ],
)
def test_two_ranks_give_one_processs_result(lanner, data, options):
    one = lanner(*command(data, "one", *options)).json
    two = lanner(*command(data, "two", *options, "--device", "cpu,cpu"))
    assert (two.json["plan"]["ranks"], two.json["recipe"]) == (2, one["recipe"])
    assert ("ranks-idle" in two.codes) == (options[3] == 1 or options[1:4:2] == ("yolov6-n", 4))
    assert_same_weights(lanner, data, ("one", "two"), options)
    # This one learns so little that all its rows pass its threshold, at which `eval` would look for more.
    is_full = options[1] == "faster-rcnn-lite"
    alone = lanner.json("eval", "two", data, "--threads", 1, *("--threshold", 1) * is_full)
    assert two.json["metrics"] == alone["metrics"]
    assert is_full or up_to_rounding(two.json["details"]) == alone["details"]


def test_across_two_network_namespaces(lanner, data):
    names = [f"lanner{os.getpid()}{side}" for side in "ab"]
    if not shutil.which("ip") or subprocess.run(["ip", "netns", "add", names[0]], capture_output=True).returncode:
        pytest.skip("network namespaces need root, and iproute2")
    script = [f"netns add {names[1]}", f"link add wire netns {names[0]} type veth peer name wire netns {names[1]}"]
    for number, name in enumerate(names, 1):
        script += [
            f"-n {name} {words}"
            for words in (
                "link set wire addrgenmode none",
                f"addr add 10.9.8.{number}/24 dev wire",
                "link set wire up",
                "link set lo up",
            )
        ]
    try:
        for line in script:
            subprocess.run(["ip", *line.split()], check=True)
        for name in names:  # a link takes about a second to come up
            while b"state UP" not in subprocess.check_output(["ip", "-n", name, "link", "show", "wire"]):
                time.sleep(0.1)
        lanner.env |= {
            "MPIR_CVAR_NOLOCAL": "1",
            "MPIR_CVAR_CH4_NETMOD": "ofi",
            "FI_PROVIDER": "tcp",
            "FI_TCP_IFACE": "wire",
        }
        first, second = (("ip", "netns", "exec", name, lanner.path, *command(data, "two")) for name in names)
        done = under_mpiexec(lanner, "-n", 1, *first, ":", "-n", 1, *second)
        sent = subprocess.check_output(
            ["ip", "netns", "exec", names[0], "cat", "/sys/class/net/wire/statistics/tx_bytes"]
        )
    finally:
        for name in names:
            subprocess.run(["ip", "netns", "delete", name])
    assert done.returncode == 0, done.stderr
    assert int(sent) > 3 * 40e6
    lanner(*command(data, "one"))
    assert_same_weights(lanner, data, ("one", "two"), ())


@pytest.mark.parametrize(
    ("victim", "sent", "named"),
    [
        (1, signal.SIGKILL, "rank 1 on"),
        (0, signal.SIGKILL, "rank 0 on"),
        (1, signal.SIGSTOP, r"rank 1 \(.*silent"),
        (1, signal.SIGTERM, "stopped on request"),
        (None, signal.SIGINT, "stopped on request"),
    ],
)
def test_a_lost_rank_ends_the_job_and_it_resumes_on_one(lanner, data, victim, sent, named):
    words = command(data, "run", *SMALLEST, "--batch", 4, "--norm-group", 2, "--steps", 24)
    silence = {"LANNER_RANK_SECONDS": "4"} if sent == signal.SIGSTOP else {}
    with (
        (lanner.folder / "log").open("w") as log,
        lanner.start(*words, "--checkpoint-every", 2, "--device", "cpu,cpu", stderr=log, env=silence) as job,
    ):
        try:
            wait_until((lanner.folder / "run/last.safetensors").exists, job)
            processes = re.findall(r"process (\d+)\)", (lanner.folder / "log").read_text())
            os.kill(job.pid if victim is None else int(processes[victim]), sent)
            assert job.wait(timeout=PATIENCE) == 75
        finally:
            job.kill()
    assert re.search(named, (lanner.folder / "log").read_text())
    resumed = lanner(*words)
    assert "resuming after step" in resumed.stderr
    assert (resumed.json["status"], resumed.json["steps"]) == ("finished", 24)


def test_ranks_agree_on_rollbacks_and_on_the_clock(lanner, data):
    words = ("train", data, *QUICK, "--model", "faster-rcnn-lite", "--device", "cpu,cpu", "--json")
    wild = lanner(*words, "--out", "wild", "--optimizer", "sgd", "--lr", 1e5, "--steps", 8, expect=None)
    assert wild.code in (0, 4)
    assert {"step-skipped", "rolled-back"} <= set(wild.codes)
    assert len(wild.diagnostic("step-skipped")["examples"]) == 2
    timed = lanner.in_least_time(
        *words[:-1], *SMALLEST, "--norm-group", 1, "--out", "timed", "--eval-every", "1s", time="4s"
    )
    assert timed.json["status"] == "finished"


def test_one_ranks_refusal_reaches_the_user(lanner, data):
    def with_second(*more):
        first, second = ((lanner.path, *command(data, "run", *words)) for words in ((), more))
        return under_mpiexec(lanner, "-n", 1, *first, ":", "-n", 1, *second)

    done = with_second("--seed", 1)
    assert (done.returncode, done.stdout.count('"ranks-disagree"')) == (1, 1)
    done = with_second("--memory", "50MiB")
    assert done.returncode == 3
    assert re.search(r"not-enough-memory\]: rank 1 ", done.stderr)


def test_ranks_that_all_refuse_are_not_taken_for_lost(lanner, data):
    """They race to leave, so it takes several tries."""
    for _ in range(8):
        assert lanner(*command(data, "run", "--device", "cuda:96,97,98,99"), expect=3).codes == ["no-device"]


def test_one_device_needs_no_mpi(lanner, data):
    lanner.env["LANNER_MPI_LIBRARY"] = "no-such-library.so"
    lanner(*command(data, "one", *SMALLEST, "--steps", 1))
    assert lanner(*command(data, "two", "--device", "cpu,cpu"), expect=3).codes == ["no-mpi"]


def test_nccl_is_called_as_its_header_declares(lanner):
    if (CHECKOUT / ".toolchain/build/lib/libnccl.so.2").exists():
        pytest.skip("the real NCCL would be loaded in place of the mock")
    lanner.env["LD_PRELOAD"] = str(CHECKOUT / "build/mocks/libnccl.so.2")
    done = under_mpiexec(lanner, "-n", 2, CHECKOUT / "build/bin/nccl_fixture")
    assert done.stdout.split() == ["12", "12"]
