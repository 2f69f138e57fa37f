import os
import signal
import subprocess
import sys
from pathlib import Path

import pytest

from gramian.runtime.errors import InputError
from gramian.store.file_kinds import MODEL, PREDICTIONS, REPORT, file_kind
from gramian.store.output import check_output, on_replace, together, writing

NOTE = file_kind("a note", b"old|new")


@pytest.fixture
def old(tmp_path):
    (tmp_path / "old").write_text("old")
    return tmp_path / "old"


def test_a_failed_write_leaves_the_old_file_and_nothing_else(old):
    with pytest.raises(KeyboardInterrupt), writing(old, NOTE) as file:
        file.write(b"half")
        raise KeyboardInterrupt
    assert (old.read_text(), list(old.parent.iterdir())) == ("old", [old])


def test_a_replaced_file_keeps_its_permissions_and_links(old):
    old.chmod(0o600)
    link = old.with_name("link")
    link.symlink_to(old)
    with writing(link, NOTE) as file:
        file.write(b"new")
    assert (old.read_text(), old.stat().st_mode & 0o777, link.is_symlink()) == ("new", 0o600, True)


def test_a_pipe_is_written_to_not_replaced(tmp_path):
    os.mkfifo(pipe := tmp_path / "pipe")
    with open(os.open(pipe, os.O_RDONLY | os.O_NONBLOCK), "rb") as other_end:
        check_output(pipe, NOTE)
        with writing(pipe, NOTE) as file:
            file.write(b"through")
        assert other_end.read() == b"through"


def test_an_input_is_never_an_output(old, monkeypatch):
    old.with_name("soft").symlink_to(old)
    old.with_name("hard").hardlink_to(old)
    for name in ("old", "soft", "hard", f"../{old.parent.name}/old"):
        with pytest.raises(InputError, match="would overwrite"):
            check_output(old.parent / name, NOTE, [old])
    with pytest.raises(InputError, match="would overwrite"):
        check_output(old.with_name("part.parquet"), NOTE, [old.parent])
    with old.open() as redirected, pytest.raises(InputError, match="would overwrite"):
        monkeypatch.setattr(sys, "stdin", redirected)
        check_output(old, NOTE, ["-"])


def test_an_unwritable_output_is_found_at_once(old):
    with pytest.raises(InputError, match="its folder does not exist"):
        check_output(old.parent / "nowhere" / "file", NOTE)
    with pytest.raises(InputError, match="is a folder"):
        check_output(old.parent, NOTE)
    check_output(old.with_name("new"), NOTE, [old])
    assert list(old.parent.iterdir()) == [old]


def test_only_a_file_of_the_same_kind_or_an_empty_one_is_replaced(old):
    with pytest.raises(InputError, match=r"--output .*old exists and is not a Gramian model"):
        check_output(old, MODEL)
    with pytest.raises(InputError, match="left alone"), writing(old, MODEL):
        pass
    assert old.read_text() == "old"
    old.with_name("empty").touch()
    announced = []
    with on_replace(announced.append):
        for name in ("old", "empty", "absent"):
            with writing(old.with_name(name), NOTE) as file:
                file.write(b"new")
    assert announced == [str(old)]
    assert [path.read_text() for path in old.parent.iterdir()] == ["new"] * 3


@pytest.mark.parametrize(
    ("start", "kind"),
    [
        (Path(__file__).with_name("format-1.gramian").read_bytes()[:99], MODEL),
        (b"PK\x03\x04" + bytes(26) + b"[Content_Types].xml", None),
        (b'<!doctype html>\n<head><meta name="generator" content="Gramian 9">', REPORT),
        (b"<!doctype html>\n<head><title>Predicting rain</title>", None),
        (b"prediction,warning\n1,\n", PREDICTIONS),
        (b'"a ""b""\n",prediction,"probability_x,y",warning\r\n', PREDICTIONS),
        (b"id,prediction,truth\n1,2,warning\n", None),
        (b"a,b\nprediction,warning\n", None),
    ],
    ids=range(8),
)
def test_each_kind_is_known_by_its_start(start, kind):
    found = [each for each in (MODEL, REPORT, PREDICTIONS) if each.start.match(start)]
    assert found == ([kind] if kind else [])


def test_files_written_together_are_all_new_or_all_old(old):
    other = old.with_name("other")
    other.write_text("old")
    with pytest.raises(KeyboardInterrupt), together():
        with writing(old, NOTE) as file:
            file.write(b"new")
        raise KeyboardInterrupt
    assert [path.read_text() for path in old.parent.iterdir()] == ["old", "old"]


_WRITE_TWO = """
import pathlib, signal, sys
from gramian.store.file_kinds import file_kind
from gramian.store.output import together, writing

number, moment = int(sys.argv[1]), sys.argv[2]
signal.signal(number, signal.default_int_handler if number == signal.SIGINT else signal.SIG_DFL)
replace = pathlib.Path.replace
pathlib.Path.replace = lambda *paths: (replace(*paths), signal.raise_signal(number))
with together():
    for name in "ab":
        with writing(name, file_kind("a note", b"old")) as file:
            file.write(b"new")
            if name == moment:
                signal.raise_signal(number)
"""


@pytest.mark.parametrize("number", [signal.SIGTERM, signal.SIGHUP, signal.SIGINT])
@pytest.mark.parametrize(("moment", "left"), [("b", "old"), ("between the renames", "new")])
def test_a_signal_leaves_a_matching_pair_and_no_temporary_file(tmp_path, number, moment, left):
    for name in "ab":
        (tmp_path / name).write_text("old")
    command = [sys.executable, "-c", _WRITE_TWO, str(int(number)), moment]
    assert subprocess.run(command, cwd=tmp_path, capture_output=True).returncode == -number
    assert [path.read_text() for path in tmp_path.iterdir()] == [left, left]
