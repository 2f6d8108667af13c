"""What every command shares: parsing, the JSON document, diagnostics, progress and exit codes."""

import os
import pty
import re

import pytest


@pytest.fixture
def frame(program_in, tmp_path):
    return program_in(tmp_path, "frame_fixture")


def test_version_and_help(lanner):
    assert re.fullmatch(r"lanner \d+\.\d+\.\d+\nLibTorch 2\.\d+\.\d+, C.*\n", lanner("--version").stdout)
    commands = re.findall(r"^  ([a-z]+)  ", lanner("--help").stdout, re.MULTILINE)
    assert "eval" in commands
    for command in commands:
        assert f"Usage: lanner {command}" in lanner(command, "--help").stdout
    assert "eval" in lanner(expect=2).stderr


def test_values_are_typed_and_the_last_one_wins(frame):
    words = "echo a --count 1 --count=-3 --rate 1e-4 --memory 1.5GiB --time 1h30m --loud b"
    expected = {"words": ["a", "b"], "loud": True, "count": -3, "rate": 1e-4, "memory": 3 << 29, "time": 5400}
    assert frame.json(*words.split()) == expected | {"diagnostics": []}


def test_paths_stay_as_typed(frame):
    words = ["[a,b]", "[]", "two words", "'q'", "a,b", "{}", "%%", "++", "猫", "/abs", "--json", "-x"]
    assert frame("--json", "echo", *words[:-2], "--", *words[-2:]).json["words"] == words


@pytest.mark.parametrize(
    ("words", "code", "hint"),
    [
        ("ehco a", "unknown-command", "nearest is echo"),
        ("echo a --cuont 3", "unknown-option", "nearest is --count"),
        ("echo --memroy=3G", "unknown-option", "nearest is --memory"),
        ("echo", "missing-argument", "needs WORD"),
        ("echo a --count", "missing-argument", "--count"),
        ("warn a b", "extra-argument", '"b"'),
        ("echo a --count 1.5", "bad-value", "whole number"),
        ("echo a --count 99999999999999999999", "bad-value", "whole number"),
        ("echo a --rate nan", "bad-value", "--rate"),
        ("echo a --time 10", "bad-value", "10m"),
        ("echo a --colour gren", "bad-value", "nearest is green"),
    ],
)
def test_wrong_usage_is_one_document_and_exit_2(frame, words, code, hint):
    result = frame(*words.split(), "--json", expect=2)
    assert result.codes == [code]
    assert hint in result.stderr
    assert frame(*words.split(), expect=2).stdout == ""


@pytest.mark.parametrize("command", ["plain", "supervised"])
@pytest.mark.parametrize(
    ("word", "exit_code", "code"),
    [
        ("refuse", 1, "bad-file"),
        ("--oops", 2, "unknown-option"),
        ("allocate", 3, "out-of-memory"),
        ("logic", 70, "bug"),
    ],
)
def test_a_failure_keeps_the_commands_own_keys(frame, command, word, exit_code, code):
    result = frame(command, word, "--json", expect=exit_code)
    assert (result.json["status"], result.json["deaths"], result.codes) == ("failed", [], [code])


def test_the_form_of_a_diagnostic(frame):
    result = frame("warn", "hat", "--json")
    assert result.stderr.endswith(
        "warning[odd-name]: 1,630 labels say hat\n  labels/1.txt:3   hat\n  and 1,629 more\nhelp: rename them\n"
    )
    assert result.json["diagnostics"] == [
        {
            "code": "odd-name",
            "severity": "warning",
            "count": 1630,
            "message": "1,630 labels say hat",
            "help": "rename them",
            "examples": [{"file": "labels/1.txt", "line": 3, "excerpt": "hat"}],
        }
    ]


def test_users_text_cannot_steer_the_terminal_or_forge_a_line(frame):
    name = "a\x1b[2J\r\x9b\nerror[forged]: b"
    result = frame("warn", name, "--json")
    assert not re.search(r"[\x1b\r\x9b]|^error", result.stderr, re.MULTILINE)
    assert result.json["diagnostics"][0]["examples"][0]["excerpt"] == name
    assert frame("echo", name).stdout.count("\n") == 1
    assert frame.json("echo", os.fsdecode(b"caf\xe9"))["words"] == ["caf\ufffd"]


def test_tables_align_wide_characters(frame):
    assert (
        frame("echo", "猫", "e\u0301", "0123456789").stdout == "猫           3\ne\u0301            3\n0123456789  10\n"
    )


@pytest.mark.parametrize("no_colour", ["", "1"])
def test_a_terminal_gets_a_bar_that_makes_way_for_messages(frame, no_colour):
    screen, terminal = pty.openpty()
    frame("warn", "hat", stderr=terminal, env={"TERM": "xterm", "NO_COLOR": no_colour})
    shown = b""
    while b"rename them" not in shown:
        shown += os.read(screen, 4096)
    os.close(screen)
    os.close(terminal)
    assert re.search(r"counting \|█+.*\|  50%  1/2  12 s left.*\r\x1b\[K.*warning", shown.decode())
    assert (b"\x1b[1;33m" in shown) == (not no_colour)


def test_closed_streams_do_not_end_a_run(frame):
    reader, writer = os.pipe()
    os.close(reader)
    assert frame("warn", "hat", stdout=writer, stderr=writer).code == 0
    os.close(writer)
    assert frame("warn", "hat", preexec_fn=lambda: os.close(2)).stdout == "done\n"
