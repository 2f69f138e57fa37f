"""Large files, shrunk: with small pieces, the fast splitter and the chunks meet every oddity."""

import numpy as np
import polars as pl
import pytest

from gramian.runtime.errors import InputError
from gramian.tables import as_table, assembly, read_chunks, read_table
from gramian.tables.formats import bulk, streams, text

HEADER = "city;x;n;label"
ROWS = [f"{['Lyon', 'St. Malo', 'Köln'][i % 3]};{i},5;{i % 7};{'ab'[i % 2]}" for i in range(600)]


@pytest.fixture
def small_pieces(monkeypatch):
    """Return the list of what the fast splitter gave."""
    outcomes, split = [], bulk.BulkSplitter.split

    def spy(*arguments):
        outcomes.append(result := split(*arguments))
        return result

    def shrink():
        monkeypatch.setattr(streams, "FIRST_BYTES", 1000)
        monkeypatch.setattr(streams, "PIECE_BYTES", 1000)
        monkeypatch.setattr(text, "BULK_BYTES", 100)
        monkeypatch.setattr(assembly, "CHUNK_CELLS", 400)
        monkeypatch.setattr(bulk.BulkSplitter, "split", spy)
        return outcomes

    return shrink


def outcome(path):
    try:
        table = read_table(path)
    except InputError as error:
        return str(error)
    return table.digest(), table.row_numbers.tolist(), table.notes


@pytest.mark.parametrize("line_end", ["\n", "\r\n"])
@pytest.mark.parametrize("at", [300, 600])
@pytest.mark.parametrize(
    "odd",
    [
        "",
        ";;;",
        HEADER,
        "Part two;;;\n" + HEADER,
        "# remark;;;",
        "```",
        "Total;1;2;",
        "Lyon;1.234;1;a",
        "Lyon;1.5;1;a",
        "Lyon;1O,5;1;a",
        "Lyon;inf;1;a",
        "Lyon;nan;NA;NA",
        "Lyon;?;;",
        "NA;NA;NA;NA",
        "Lyon;1,5;1",
        "Lyon;1,5;1;a;b",
        "Lyon; 1,5 ;1; A ",
        "Lyon ; ? ; N/A ;a",
        "Lyon; 1.234 ;1 ;a",
        "Lyon;1,5 ; ;",
        "Lyon;1 234,5;1_0;a",
        '"Ly;on";"1,5";1;',
        '  "Lyon";1,5;1;a',
        '"Ly\non";1,5;1;a',
        'a 5" nail;1,5;1;a',
    ],
)
def test_the_fast_splitter_agrees_with_the_careful_one(saved, small_pieces, odd, at, line_end):
    path = saved("\n".join([HEADER, *ROWS[:at], odd, *ROWS[at:], ""]).replace("\n", line_end))
    careful = outcome(path)
    blocks = small_pieces()
    assert outcome(path) == careful
    assert any(blocks)


def test_quoted_line_breaks_are_not_cut_between_pieces(saved, small_pieces):
    path = saved("a,b\n" + "".join(f'{i},"one\ntwo\nthree"\n' for i in range(500)))
    small_pieces()
    assert read_table(path).find("b").counts() == {"one two three": 500}


@pytest.mark.parametrize("encoding", ["utf-8", "utf-16", "cp1252"])
def test_chunks_add_up_to_the_table(saved, small_pieces, encoding):
    path = saved("\r\n".join([HEADER, *ROWS]).encode(encoding))
    whole = read_table(path)
    small_pieces()
    chunks = list(read_chunks(path))
    assert max(chunk.n_rows for chunk in chunks) < 200
    assert np.concatenate([chunk.row_numbers for chunk in chunks]).tolist() == list(range(2, 602))
    for column in whole.columns:
        parts = [chunk.find(column.name).texts() for chunk in chunks]
        assert np.concatenate(parts).tolist() == column.texts().tolist()


def test_a_utf16_line_end_is_not_cut_between_pieces(saved, small_pieces):
    path = saved(("a,b\r\n" + "1,234\r\n" * 2000).encode("utf-16"))
    small_pieces()
    assert read_table(path).row_numbers[-1] == 2001


def test_a_category_first_seen_far_down_a_frame_is_kept():
    (column,) = as_table(pl.DataFrame({"x": ["a"] * 2000 + [None, "b"]})).columns
    assert column.counts() == {"a": 2000, "b": 1}


def test_the_first_chunk_fixes_the_kinds(saved, small_pieces):
    small_pieces()
    chunks = read_chunks(saved("code,x\n" + "a,1\n" * 1000 + "7,2\n" * 1000))
    assert {chunk.find("code").kind for chunk in chunks} == {"category"}


def test_a_decimal_mark_first_seen_far_down_holds_for_the_whole_file(saved, small_pieces):
    small_pieces()
    table = read_table(saved("a;b\n" + "1;2\n" * 1000 + "1.234;2\n" * 500 + "2,5;2\n"))
    assert table.find("a").counts() == {"1": 1000, "2.5": 1, "1234": 500}


@pytest.mark.parametrize("odd", ["", " \t", "1 2 ", "1 2 3 4", "x y z", "1 ? 3", '1 2 "3"'])
def test_the_splitters_agree_on_aligned_text(saved, small_pieces, odd):
    rows = [f"{i / 4:9} {-i:5}\t{i % 3} " for i in range(400)]
    path = saved("\r\n".join(["x y z", *rows[:200], odd, *rows[200:], ""]))
    careful = outcome(path)
    blocks = small_pieces()
    assert outcome(path) == careful
    assert any(blocks)


def test_padded_numbers_take_the_fast_splitter(saved, small_pieces):
    blocks = small_pieces()
    table = read_table(saved("a , b\n" + "".join(f"{i / 4} , {-i} \n" for i in range(900))))
    assert table.find("b").values.tolist() == [-i for i in range(900)]
    assert len(blocks) > 5
    assert not any(cells.words for block, _ in blocks for cells in block.columns)


def test_many_distinct_words_are_kept_as_written(read):
    days = np.datetime64("2000-01-01") + np.arange(6000)
    rows = [f"P-{i},{day},{i / 4}" for i, day in enumerate(days)]
    table = read("\n".join(["who,day,x", *rows, "P-7,NA,1"]))
    assert [column.kind for column in table.columns] == ["text", "date", "number"]
    assert table.find("who").texts().tolist() == [f"P-{i}" for i in (*range(6000), 7)]
    assert table.find("day").missing == 1


def test_many_distinct_words_are_the_same_through_the_fast_splitter(saved, monkeypatch):
    ids = [f"P-{i % 11_000}" if i % 50 else "NA" for i in range(12_000)]
    path = saved("who,x\n" + "".join(f"{who},1.5\n" for who in ids))
    careful = read_table(path)
    monkeypatch.setattr(streams, "PIECE_BYTES", 40_000)
    monkeypatch.setattr(text, "BULK_BYTES", 100)
    fast = read_table(path)
    assert fast.find("who").texts().tolist() == [who.replace("NA", "") for who in ids]
    assert fast.digest() == careful.digest()


@pytest.mark.parametrize("header", ["", "Title\n" + ",".join(f"x{i}" for i in range(40)) + "\n"])
def test_wide_rows_all_take_the_fast_splitter(saved, small_pieces, header):
    path = saved(header + "".join(",".join([f"{i}.5"] * 40) + "\n" for i in range(30)))
    careful = outcome(path)
    batches = small_pieces()
    assert outcome(path) == careful
    assert sum(len(batch.row_numbers) for batch, _ in batches) == 30


def test_later_chunks_are_read_as_the_first(saved, small_pieces):
    rows = [f"{-999 if i % 9 == 0 else i % 7 + 1},0{i % 4}10,{i % 50}%" for i in range(901)]
    small_pieces()
    _, *later = read_chunks(saved("\n".join(["x,zip,share", *rows])))
    assert set(np.concatenate([chunk.find("x").texts() for chunk in later])) == {"", *"1234567"}
    assert later[0].find("zip").levels == ("0010", "0110", "0210", "0310")
    assert max(chunk.find("share").values.max() for chunk in later) == 49
