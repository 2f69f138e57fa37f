"""Text files as people save them give the clean file's table, or a message that says why not."""

import bz2
import csv
import gzip
import io
import lzma
import sys

import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from gramian.runtime.errors import InputError
from gramian.tables import read_table

CLEAN = """\
city,price,rooms,sold
Orléans,1250.5,3,yes
New York,-80.25,,no
Orléans,32000,12,no
Oslo,0.5,1,yes
"""
TABLE = {
    "city": ["Orléans", "New York", "Orléans", "Oslo"],
    "price": [1250.5, -80.25, 32000, 0.5],
    "rooms": [3, None, 12, 1],
    "sold": ["yes", "no", "no", "yes"],
}
HEADER, *ROWS = CLEAN.splitlines()
EUROPEAN = CLEAN.replace(",", ";").replace(".", ",")


def lines(*parts):
    return "\n".join(parts) + "\n"


SAME = {
    "clean": CLEAN,
    "semicolons": CLEAN.replace(",", ";"),
    "tabs": CLEAN.replace(",", "\t"),
    "bars": CLEAN.replace(",", "|"),
    "aligned": CLEAN.replace(",,", ",?,").replace("New York", '"New York"').replace(",", "   "),
    "decimal commas": EUROPEAN,
    "quoted decimal commas": lines(
        *('"' + r.replace(";", '","') + '"' for r in EUROPEAN.splitlines())
    ),
    "thousands commas": CLEAN.replace("1250.5", '"1,250.5"').replace("32000", '"32,000"'),
    "thousands points": EUROPEAN.replace("1250", "1.250").replace("32000", "32.000"),
    "thousands spaces": EUROPEAN.replace("1250", "1\xa0250").replace("32000", "32 000"),
    "thousands apostrophes": CLEAN.replace("32000", "32'000"),
    "exponent": CLEAN.replace("32000", "3.2E+04"),
    "minus sign": CLEAN.replace("-80", "\u221280"),
    "accountants' brackets": CLEAN.replace("-80.25", "(80.25)"),
    "currency": CLEAN.replace(",1250", ",$1250").replace("-80", "-$80"),
    "byte order mark": CLEAN.encode("utf-8-sig"),
    "utf-16": CLEAN.replace("\n", "\r\n").encode("utf-16"),
    "utf-16 big-endian": ("\ufeff" + CLEAN).encode("utf-16-be"),
    "cp1252": CLEAN.encode("cp1252"),
    "decomposed accent": CLEAN.replace("é", "e\u0301", 1),
    "crlf": CLEAN.replace("\n", "\r\n"),
    "cr": CLEAN.replace("\n", "\r"),
    "mixed line ends": CLEAN.replace("\n", "\r\n", 2),
    "no last line end": CLEAN.rstrip(),
    "sep line": "sep=;\r\n" + EUROPEAN,
    "title": "Sales, as of today\n\n" + CLEAN,
    "padded title": "Sales,,,\n,,,\n" + CLEAN,
    "details above": "Exported:,2024-01-31,,\nRows:,4,,\n" + CLEAN,
    "comments": lines("# one, two, three, four", HEADER, *ROWS[:2], "# checked", *ROWS[2:]),
    "header as a comment": "# " + CLEAN,
    "group names above": "Place,,Details,\n" + CLEAN,
    "repeated header": lines(HEADER, *ROWS[:2], "", "Part two", HEADER.upper(), *ROWS[2:]),
    "blank rows": lines("", HEADER, "", ROWS[0], "  ", *ROWS[1:], ",,,", ",,,"),
    "empty columns": lines(*(f",{row},," for row in CLEAN.splitlines())),
    "separator after rows only": lines(HEADER, *(row + "," for row in ROWS)),
    "separator after header only": lines(HEADER + ",", *ROWS),
    "padding": CLEAN.replace(",", " , "),
    "padded quotes": CLEAN.replace("Oslo,0.5", '"Oslo" ,  "0.5"'),
    "NA": CLEAN.replace(",,", ",NA,"),
    "spreadsheet error": CLEAN.replace(",,", ",#DIV/0!,"),
    "label case": CLEAN.replace("1,yes", "1, YES"),
    "total": CLEAN + "Total,33170.75,16,\n",
    "code fence": lines("```csv", HEADER, *ROWS, "```"),
    "gzip": gzip.compress(CLEAN.encode()),
    "bzip2": bz2.compress(CLEAN.encode()),
    "bzip2 -1": bz2.compress(CLEAN.encode(), 1),
    "end-of-file mark": CLEAN + "\x1a",
    "single quotes": CLEAN.replace("New York", "'New York'").replace("yes", "'yes'"),
    "title with more commas": "Sales, by city, in full, 2024, final\n" + CLEAN,
    "title with as many commas": "Sales of flats, sorted by city, for the board, not yet final\n"
    + CLEAN,
    "units": lines(HEADER, ",EUR,count,", *ROWS),
    "no units": lines(HEADER, ",-,-,", *ROWS),
    "underlined": lines(HEADER, "----,-----,-----,----", *ROWS),
    "dashes and units": lines(HEADER, "-,EUR,m2,-", *ROWS),
    "full-width digits": CLEAN.replace("0.5,1", "\uff10\uff0e\uff15,1"),
    "units in brackets": lines(HEADER, "[-],[k€],[-],[y/n]", *ROWS),
    "survey rows": lines(
        HEADER,
        "Where do you live now?,What did you pay?,How many rooms?,Have you sold it since?",
        ",".join(f'"{{""ImportId"":""QID{i}""}}"' for i in range(4)),
        *ROWS,
    ),
    "xz": lzma.compress(CLEAN.encode()),
}


@pytest.mark.parametrize("name", SAME)
def test_a_variant_gives_the_clean_table(cells, name):
    assert cells(SAME[name]) == TABLE


def test_standard_input(monkeypatch, read):
    monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BytesIO(SAME["gzip"])))
    assert read_table("-").digest() == read(CLEAN).digest()


def test_a_path_is_never_a_pattern(tmp_path):
    (tmp_path / "x1.csv").write_text("wrong\n1\n")
    (tmp_path / "x[1].csv").write_text("right\n1\n")
    assert read_table(tmp_path / "x[1].csv").names == ("right",)


def test_utf8_with_odd_symbols_is_not_taken_for_cp1252(cells):
    assert cells("a,b\n1,\u22123.4\n2,\u22125\n") == {"a": [1, 2], "b": [-3.4, -5]}


def test_an_old_encoding_is_noted(read):
    assert "cp1252" in read(SAME["cp1252"]).notes[0]
    assert "--encoding" in read("длина;масса\n1;2\n".encode("cp1251")).notes[0]
    assert read("длина;масса\n1;2\n".encode("cp1251"), encoding="cp1251").names[0] == "длина"
    assert not read(SAME["utf-16"]).notes


def test_an_accent_far_down_decides_the_encoding(cells):
    text = "a,b\n" + "1,x\n" * 30_000 + "2,é\n"
    assert cells(text.encode("cp1252"))["b"][-1] == cells(text.encode("utf-16"))["b"][-1] == "é"


@pytest.mark.parametrize(
    ("text", "names", "rows"),
    [
        ("1.5,2,a\n2.5,3,b\n3.5,4,a\n", ("column1", "column2", "column3"), 3),
        ("1,2,3\n4,5,6\n7,8,9\n", ("column1", "column2", "column3"), 3),
        ("x,p,e\nx,q,e\ny,p,f\n", ("column1", "column2", "column3"), 3),
        ("a,NA,NA\nb,1,2\nb,3,4\n", ("column1", "column2", "column3"), 3),
        ("a,,,5\nb,1,2,3\nb,3,4,5\n", ("column1", "column2", "column3", "column4"), 3),
        ("#ff0,1.5\n#00f,2.5\n#0f0,3\n", ("column1", "column2"), 3),
        ("# of kids,x\n1,2.5\n2,3.5\n", ("# of kids", "x"), 2),
        ("x y\n1,5 2,5\n3,5 4,5\n", ("x", "y"), 2),
        ("leaf length  kind\n5.1  a\n4.9  b\n5 a\n", ("leaf length", "kind"), 3),
        ("400,410,420,y\n.1,.2,.3,a\n.2,.1,.4,b\n", ("400", "410", "420", "y"), 2),
        ("1,5;2,5\n3,5;4,5\n", ("column1", "column2"), 2),
        ("cap,stem\nx,p\nx,q\n", ("cap", "stem"), 2),
        ("0,1,2\n0.5,1.5,1\n2.5,0.1,0\n", ("0", "1", "2"), 2),
        ("country,2019,2020\nA,5.5,6\nB,7,8\n", ("country", "2019", "2020"), 2),
        (",x,y\n0,1.5,2\n1,2.5,3\n", ("index", "x", "y"), 2),
        ('"x" "y"\n"1" 1.5 2\n"2" 2.5 3\n', ("index", "x", "y"), 2),
        ('"x" "y"\n"9" 1.5 2\n"4" 2.5 3\n"4.1" 2.5 3\n', ("index", "x", "y"), 3),
        ("x\ty\n4\t1.5\t2\n9\t2.5\t3\n", ("index", "x", "y"), 2),
        ("id,x\n1,1.5,\n2,2.5,\n3,4,\n", ("id", "x"), 3),
        ("who,x\nann,1.5,\nbo,2.5,\n", ("who", "x"), 2),
        ("Scan,bench two,Monday\nwave,signal\n9,1.5\n8,2.5\n", ("wave", "signal"), 2),
        ("Caps, stems, and more\ncap,stem\nx,p\nx,q\ny,p\n", ("cap", "stem"), 3),
        ("kids,ok\n3+,y\n" + "0,y\n1,n\n2,n\n3+,y\n" * 5, ("kids", "ok"), 21),
        ("lap,kind\n0:24:10,a\n0:25:00,b\n", ("lap", "kind"), 2),
        ("0:24:10,a\n0:25:00,b\n", ("column1", "column2"), 2),
        ("t,x,r\ns,m,1\n1,2,.5\n2,3,.6\n3,4,.7\n", ("t", "x", "r"), 3),
        ("Device,X100\nGain,5\nwave,signal\n9,1.5\n8,2.5\n7,1\n", ("wave", "signal"), 3),
        ("a,b\n-,-\n1,2\n3,-\n", ("a", "b"), 3),
        ("era,x\n'90s,1\n'80s,2\n'70s,3\n", ("era", "x"), 3),
        ("x,x,y\n1,2,3\n", ("x", "x_2", "y"), 1),
        ("#,x,y\n1,2,3\n2,5,6\n", ("#", "x", "y"), 2),
        ("weight\n1,5\n2,25\n", ("weight",), 2),
        ("Some results for you\nx y\n1 2\n3 4\n", ("x", "y"), 2),
        ("full name\tage\nAnn Lee\t3\nBo Ek\t4\n", ("full name", "age"), 2),
        ("tags,y\na;b,1\nc;d,2\n", ("tags", "y"), 2),
        ("3 2\n1 2 3\n4 5 6\n7 8 9\n", ("column1", "column2", "column3"), 3),
        ("2 1\n1.5 2\n2.5 3\n", ("column1", "column2"), 2),
        ("5 1\n7 0\n9 1\n", ("column1", "column2"), 3),
    ],
)
def test_header_and_separator(read, text, names, rows):
    table = read(text)
    assert (table.names, table.n_rows) == (names, rows)


@pytest.mark.parametrize(
    ("content", "message", "options"),
    [
        ("a;b\n1,234;1\n2,500;2\n", r"'1,234' could be 1234 or 1.234.*--decimal", {"decimal": ","}),
        ("a;b\n1.234;1\n2.500;2\n", r"'1.234' could be 1.234 or 1234.*--decimal", {"decimal": "."}),
        ("a,b,c\n1,2,3\n4,5\n7,8,9\n", "line 3 has 2 cells.*--pad-rows", {"pad_rows": True}),
        ("x,7,3\n1,2,3\n4,5,6\n", "--header.*--no-header", {"header": True}),
        ("4 2\n1 2 3\n4 5 6\n", "promises 4 rows, but 2 follow", {"skip": 1}),
        ("2 3\n1 2 3\n4 5 6\n", "promises 3 features", {"skip": 1}),
        ("3 1\n1.5 2.5\n2.5 3.5\n", "promises 3 rows.*--no-header", {"header": False}),
        ("a,b\n1,2\n".encode("utf-16-le"), "--encoding", {"encoding": "utf-16-le"}),
        ("a,b\n1,Ѓ\n".encode("cp1251"), "--encoding", {"encoding": "cp1251"}),
        ("a,b\n1,2\n3,x\n5,6\n", "line 3, column 'b': 'x'.*--categorical", {"categorical": ("B",)}),
        ("a,b\n1,2\n3,x\n5,6\n", "--missing", {"missing": ("x",)}),
    ],
)
def test_doubt_names_the_option_that_settles_it(read, content, message, options):
    with pytest.raises(InputError, match=message):
        read(content)
    assert read(content, **options).n_rows


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("", "it is empty"),
        ("\n \n", "it is empty"),
        ('{"a":1,"b":2}\n{"a":2,"b":3}\n', "looks like JSON"),
        ("a,b\n", "header but no rows"),
        ("a,b\n1,2\n3,4,5\n6,7\n", "line 3 has 3 cells"),
        ("a,b\n1,5,2,5\n3,5,4,5\n", "line 2 has 4 cells"),
        ("a,b,c\n1,2\n3,4\n", "line 2 has 2 cells"),
        ('a,b\n1,x\n2,"y\n3,z\n4,w\n', "line 3 opens a quote"),
        ('a,b\n1,"x\n2,y\n3,"z\n4,w\n', "line 2 opens a quote"),
        ("who,x\nAnn,absent\nBo,1.5\nCy,2.5\nDi,3.5\n", "line 2, column 'x': 'absent'"),
        (b"\x28\xb5\x2f\xfd" + bytes(50), "Zstandard"),
        ("1O.5,1\n2.5,0\n3.5,1\n", "line 1, column 'column1': '1O.5'"),
        ('a,b\n\n"two\nlines",1.5\nc,2.5\nd,1O.5\n', "line 6, column 'b': '1O.5'"),
        ("a;b\n1,5;1\n2,5;2\n3.5;3\n", "line 4, column 'a': '3.5' is not written like"),
        (gzip.compress(CLEAN.encode(), mtime=0)[:-12], "cut short"),
        (b"\x89PNG\r\n\x1a\n" + bytes(range(256)), "not a table"),
    ],
)
def test_refusals_name_the_cause(read, content, message):
    with pytest.raises(InputError, match=message):
        read(content)


def test_skipped_lines_are_noted_and_rows_keep_their_line(read):
    table = read(lines("Sales", HEADER, ROWS[0], HEADER, *ROWS[1:]))
    assert table.row_numbers.tolist() == [3, 5, 6, 7]
    assert table.notes == (
        "Line 1 stands above the table, skipped.",
        "Line 4 repeats the header and is skipped.",
    )


WORDS = st.text("abcé ,;|\t\"'\n", min_size=1, max_size=6).map(lambda text: f"w{text}w")


@settings(suppress_health_check=[HealthCheck.function_scoped_fixture], max_examples=100)
@given(
    rows=st.lists(
        st.tuples(st.floats(-1e12, 1e12), WORDS, st.integers(-999, 999)), min_size=1, max_size=8
    ),
    separator=st.sampled_from(",;\t|"),
    encoding=st.sampled_from(["utf-8", "utf-16", "cp1252"]),
    line_end=st.sampled_from(["\n", "\r\n"]),
)
def test_what_the_csv_module_writes_comes_back(cells, rows, separator, encoding, line_end):
    rows = [(0.5, "first", 1), *rows]
    text = io.StringIO()
    csv.writer(text, delimiter=separator, lineterminator=line_end).writerows(["xyz", *rows])
    x, y, z = zip(*rows, strict=True)
    expected = {"x": list(x), "y": [" ".join(word.split()) for word in y], "z": list(z)}
    assert cells(text.getvalue().encode(encoding)) == expected
