"""What is released is kept for ever. To add to it, run this file and review the change to public_api.txt."""

import enum
import inspect
from pathlib import Path

import typer

import cliquecut
import cliquecut.vision
from cliquecut.cli import _app
from cliquecut.compat import gco, maxflow
from cliquecut.compat.pydensecrf import densecrf, utils

PINNED = Path(__file__).with_name("public_api.txt")


def _signature(function):
    signature = inspect.signature(function)
    plain = [p.replace(annotation=p.empty) for p in signature.parameters.values()]
    return str(signature.replace(parameters=plain, return_annotation=signature.empty))


def public_api():
    for module in (cliquecut, cliquecut.vision, gco, maxflow, maxflow.fastmin, densecrf, utils):
        for name in sorted(module.__all__):
            thing = getattr(module, name)
            is_inherited = inspect.isclass(thing) and issubclass(thing, Exception | enum.Enum)
            is_plain = not callable(thing) or is_inherited
            yield f"{module.__name__}.{name}{'' if is_plain else _signature(thing)}"
            for member, value in inspect.getmembers(thing) if inspect.isclass(thing) else []:
                if member[0] != "_" and (inspect.isfunction(value) or isinstance(value, property)):
                    yield f"    .{member}{_signature(value) if inspect.isfunction(value) else ''}"
    for name, command in typer.main.get_command(_app).commands.items():
        yield f"cliquecut {name} {' '.join('|'.join(p.opts).lower() for p in command.params)}"


def test_names_and_signatures_are_pinned():
    assert list(public_api()) == PINNED.read_text().splitlines()


if __name__ == "__main__":
    PINNED.write_text("\n".join(public_api()) + "\n")
