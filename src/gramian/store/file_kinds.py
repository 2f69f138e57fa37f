"""The kinds of file that Gramian writes, and how an earlier one of each is known by its start."""

import re
from typing import NamedTuple


class FileKind(NamedTuple):
    """`name` is as in "is not a Gramian model". `start` matches a file's first bytes."""

    name: str
    start: re.Pattern[bytes]


def file_kind(name: str, start: bytes) -> FileKind:
    return FileKind(name, re.compile(start, re.DOTALL))


# A zip whose first member is model.json.
MODEL = file_kind("a Gramian model", rb"PK\x03\x04.{26}model\.json")
REPORT = file_kind(
    "a Gramian report",
    rb"\s*<!doctype html>.{0,400}"
    rb"""(<meta name="generator" content="Gramian|'unsafe-inline'">\s*<title>Predicting )""",
)
PREDICTIONS = file_kind(
    "a table of Gramian's predictions",
    rb'((?>[^",\n]+|("[^"]*")+),)*prediction,((?>[^",\n]+|("[^"]*")+),)*warning\r?\n',
)
TEST_PREDICTIONS = file_kind("a table of Gramian's test predictions", rb"row,repeat,fold,actual,")
# A PNG or an SVG, with its maker in its metadata.
FIGURE = file_kind(
    "a figure from Gramian",
    rb"\x89PNG.{0,100}Software\0Gramian|<\?xml.{0,1000}<dc:title>Gramian</dc:title>",
)
# A protocol buffer that begins with the version of the format and the name of its producer.
ONNX = file_kind("an ONNX model from Gramian", rb"\x08.\x12\x07gramian")
