import pytest

from gramian.runtime.options import option, spelled_as_flags


@pytest.mark.parametrize(
    ("arguments", "keyword", "flag"),
    [
        (("pad_rows",), "pad_rows=", "--pad-rows"),
        (("header", True), "header=True", "--header"),
        (("header", False), "header=False", "--no-header"),
        (("model", "linear"), "model='linear'", "--model linear"),
        (("skip", 0), "skip=0", "--skip 0"),
    ],
)
def test_an_option_is_spelled_for_its_interface(arguments, keyword, flag):
    with spelled_as_flags():
        assert option(*arguments) == flag
    assert option(*arguments) == keyword
