"""The supervisor, around a command whose nth process does the nth action."""

import json
import os
import signal

import pytest
from programs import PATIENCE

MEMORY, CRASH, DEVICE = range(3)


@pytest.fixture
def frame(program_in, tmp_path):
    return program_in(tmp_path, "frame_fixture")


def start_waiting(frame, *actions):
    supervisor = frame.start("supervised", *actions, "--json", process_group=0)
    return supervisor, next_child(supervisor)


def next_child(supervisor):
    return int(supervisor.stderr.readline().removeprefix("waiting "))


def test_each_new_process_is_told_of_the_deaths_before_it(frame):
    document = frame.json("supervised", "kill", "segv", "poison")
    assert document["status"] == "finished"
    deaths = document["deaths"]
    assert [(d["cause"], d["signal"]) for d in deaths] == [
        (MEMORY, signal.SIGKILL),
        (CRASH, signal.SIGSEGV),
        (DEVICE, 0),
    ]
    assert deaths[0]["peak"] >= 64 << 20 > deaths[1]["peak"]
    assert "probably for lack of memory" in deaths[0]["text"]


@pytest.mark.parametrize(
    ("action", "exit_code", "code"),
    [("kill", 3, "process-killed"), ("poison", 3, "device-failed"), ("abort", 70, "process-crashed")],
)
def test_restarts_are_bounded(frame, action, exit_code, code):
    result = frame("supervised", *[action] * 4, "--json", expect=exit_code)
    assert (result.json["status"], result.codes) == ("failed", [code])
    assert "died 4 times" in result.stderr


def test_a_hang_up_is_not_answered_with_a_restart(frame):
    result = frame(
        "supervised", "hangup", "--json", expect=75, preexec_fn=lambda: signal.signal(signal.SIGHUP, signal.SIG_DFL)
    )
    assert result.codes == ["stopped-unsaved"]


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM, signal.SIGUSR1])
@pytest.mark.parametrize("target", ["supervisor", "child", "both"])
def test_a_stop_signal_to_either_process_lets_the_work_end_itself(frame, number, target):
    supervisor, child = start_waiting(frame, "wait")
    os.kill({"supervisor": supervisor.pid, "child": child, "both": -supervisor.pid}[target], number)
    stdout, _ = supervisor.communicate(timeout=PATIENCE)
    assert (supervisor.returncode, json.loads(stdout)["status"]) == (75, "stopped")


def test_a_restarted_process_can_still_be_stopped(frame):
    supervisor, first = start_waiting(frame, "wait", "wait")
    os.kill(first, signal.SIGKILL)
    assert next_child(supervisor) != first
    supervisor.terminate()
    stdout, _ = supervisor.communicate(timeout=PATIENCE)
    assert (supervisor.returncode, len(json.loads(stdout)["deaths"])) == (75, 1)


def test_killing_the_supervisor_leaves_no_orphan(frame):
    supervisor, _ = start_waiting(frame, "wait")
    supervisor.kill()
    # The pipes close only when the child, which would otherwise wait for ever, is gone too.
    assert supervisor.communicate(timeout=PATIENCE) == ("", "")


def test_exit_codes_survive_a_parent_that_ignores_its_children(frame):
    result = frame(
        "supervised", "refuse", "--json", expect=1, preexec_fn=lambda: signal.signal(signal.SIGCHLD, signal.SIG_IGN)
    )
    assert result.codes == ["bad-file"]
