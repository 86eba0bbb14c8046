"""Every public name has a complete docstring, and its examples run."""

import doctest
import inspect

import numpy as np
import pytest

import cliquecut as cc
from cliquecut import vision

ABSTRACT_BASES = (cc.LabelSetCost, cc.Potential, cc.Solver)
PUBLIC = {
    f"{module.__name__}.{name}": getattr(module, name) for module in (cc, vision) for name in module.__all__
}


def with_methods(name):
    """Return a public object and its public methods and properties, by their full names."""
    found = {name: PUBLIC[name]}
    if inspect.isclass(PUBLIC[name]):
        for attribute, member in inspect.getmembers(PUBLIC[name]):
            if not attribute.startswith("_") and (inspect.isroutine(member) or isinstance(member, property)):
                found[f"{name}.{attribute}"] = member
    return found


def is_ours(member):
    return (getattr(member, "__module__", None) or "").startswith("cliquecut")


def is_solver(member):
    return inspect.isclass(member) and issubclass(member, cc.Solver) and member is not cc.Solver


@pytest.mark.parametrize("name", PUBLIC)
def test_examples_run(name, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    parser = doctest.DocTestParser()
    if PUBLIC[name] not in ABSTRACT_BASES:
        assert parser.get_examples(PUBLIC[name].__doc__ or ""), f"{name} has no example"

    runner = doctest.DocTestRunner(verbose=False, optionflags=doctest.NORMALIZE_WHITESPACE)
    report = []
    for full_name, member in with_methods(name).items():
        scope = {"cc": cc, "np": np, "vision": vision}
        runner.run(parser.get_doctest(member.__doc__ or "", scope, full_name, None, 0), out=report.append)
    assert runner.failures == 0, "".join(report)


@pytest.mark.parametrize("name", PUBLIC)
def test_functions_say_what_they_return(name):
    silent = [
        full_name
        for full_name, member in with_methods(name).items()
        if inspect.isroutine(member)
        and is_ours(member)
        and inspect.signature(member).return_annotation not in (None, "None")
        and "Returns:" not in (inspect.getdoc(member) or "")
    ]
    assert silent == []


@pytest.mark.parametrize("name", [name for name in PUBLIC if is_solver(PUBLIC[name])])
def test_solvers_cite_a_paper(name):
    assert "References:" in PUBLIC[name].__doc__
