"""The command line: argument parsing and printing only. Private, apart from the commands and flags."""

import io
import sys
from collections.abc import Sequence

import typer

import cliquecut
from cliquecut._extras import MissingExtra
from cliquecut._jit import JitDisabled
from cliquecut.cli._class_options import with_options
from cliquecut.cli._compile import compile_kernels
from cliquecut.cli._fitting import fit
from cliquecut.cli._images import demo, denoise, stereo
from cliquecut.cli._learning import learn
from cliquecut.cli._output import INTERRUPTED_STATUS, printable
from cliquecut.cli._scribbling import scribble
from cliquecut.cli._segmenting import segment
from cliquecut.cli._solving import solve

_app = typer.Typer(
    help="Find low-energy labellings of Markov random fields.",
    add_completion=False,
    rich_markup_mode=None,
    context_settings={"help_option_names": ["-h", "--help"]},
)
for _command in (demo, stereo, denoise, segment, learn, solve):
    _app.command()(_command)
_app.command("compile")(compile_kernels)
_app.command()(fit)
_app.command()(scribble)


@_app.callback(invoke_without_command=True)
def _options(
    context: typer.Context, version: bool = typer.Option(False, "--version", help="Print it.")
) -> None:
    if version or context.invoked_subcommand is None:
        print(f"cliquecut {cliquecut.__version__}" if version else context.get_help())
        raise typer.Exit


def main(arguments: Sequence[str] | None = None) -> int:
    """Run a command, and return its exit status. Any fault of the input is one line on stderr."""
    if isinstance(sys.stdout, io.TextIOWrapper):  # its encoding may lack a letter of a class or file name
        sys.stdout.reconfigure(errors="backslashreplace")
    try:
        return _app(arguments, prog_name="cliquecut", standalone_mode=False) or 0
    except (KeyboardInterrupt, typer.Abort):
        return INTERRUPTED_STATUS
    except OSError as error:
        message = f"{error.filename}: {error.strerror}" if error.filename else str(error)
        status = 1
    except MissingExtra as error:
        message = str(error)
        status = 1
    except (ValueError, TypeError, MemoryError, JitDisabled) as error:
        message = with_options(str(error)) or "out of memory"
        status = 1
    except Exception as error:
        if not hasattr(error, "format_message"):  # typer's usage errors have no public base class
            raise
        message = error.format_message()
        status = 2
    print(f"cliquecut: error: {printable(' '.join(message.split()))}", file=sys.stderr)
    return status
