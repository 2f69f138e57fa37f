"""Every public name has a docstring that lists its parameters, and an example that runs."""

import doctest
import inspect
import re
from importlib import import_module

import matplotlib.pyplot as plt
import pytest
from sklearn.base import BaseEstimator

PACKAGES = ["gramian", *(f"gramian.{p}" for p in ["kernels", "search", "descent", "svm", "plot"])]
PUBLIC = {
    value.__qualname__: value
    for package in map(import_module, PACKAGES)
    for value in (getattr(package, name) for name in package.__all__)
    if callable(value)
} | {"read_table": import_module("gramian.tables").read_table}
every_name = pytest.mark.parametrize("name", PUBLIC)


def section(docstring, title):
    """The names that a numpydoc section lists."""
    found = re.search(rf"^{title}\n-+\n(.*?)(?=^\w[\w ]*\n-+$|\Z)", docstring, re.M | re.S)
    heads = re.findall(r"^([^\s:][^:\n]*)", found[1], re.M) if found else []
    return {name.strip("* ") for head in heads for name in head.split(",")}


@every_name
def test_the_docstring_lists_every_parameter(name):
    value = PUBLIC[name]
    if inspect.isclass(value) and (issubclass(value, Exception) or inspect.isabstract(value)):
        assert value.__doc__
        return
    docstring = inspect.cleandoc(value.__doc__ or "")
    parameters = set(inspect.signature(value).parameters) - {"args", "kwargs"}
    assert parameters <= section(docstring, "Parameters") | section(docstring, "Attributes")
    if inspect.isclass(value) and issubclass(value, BaseEstimator) and hasattr(value, "fit"):
        assert section(docstring, "Attributes")


@every_name
def test_the_example_runs(name, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    plt.switch_backend("agg")
    tests = doctest.DocTestFinder().find(PUBLIC[name], name)
    runner, report = doctest.DocTestRunner(verbose=False), []
    for test in tests:
        runner.run(test, out=report.append)
    plt.close("all")
    assert runner.tries, "it has no example"
    assert not runner.failures, "".join(report)
