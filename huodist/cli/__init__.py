"""The command line. This file starts it, and turns errors into messages and exit codes."""

import errno
import gc
import io
import os
import resource
import signal
import sys
from pathlib import Path
from typing import NoReturn

import click

from huodist.api import COMMANDS
from huodist.errors import HuodistError, InputError, lacks_memory
from huodist.runtime.allocator import reuse_freed_memory
from huodist.version import __version__

_LEAST_ADDRESS_SPACE = 350 * 10**6  # bytes. With less, NumPy and Arrow crash or misreport while they load.


class _Commands(click.Group):
    """Imports only the command that runs."""

    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(COMMANDS)

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        if cmd_name not in COMMANDS:
            return None
        if 0 <= _address_space() < _LEAST_ADDRESS_SPACE:
            raise MemoryError
        # Imports make many objects and no garbage. Looking through them would be a fifth of a small run.
        gc.disable()
        # Python maps and unmaps its stack in chunks. The large libraries load faster from here than from deep within
        # our own imports, where their calls keep crossing the end of a chunk.
        import pyarrow.compute  # noqa: F401

        from huodist.cli.commands import command

        found = command(cmd_name)
        gc.freeze()
        gc.enable()
        return found


@click.group(cls=_Commands, context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 100})
@click.version_option(__version__, prog_name="huodist")
def huodist() -> None:
    """Find the sets of products that are bought together often and carry much of the basket's value.

    \b
    Examples:
      huodist bundles sales.csv
      huodist demo
      huodist describe sales.parquet
      huodist mine sales.parquet --min-support 0.5% --min-length 2 --top 20
    """


def main() -> None:
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")  # nothing here uses its threads, which spin as they start
    reuse_freed_memory()
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    # A stream that the caller closed, as with `2>&-`, is None.
    sys.stdout, sys.stderr = (each or Path(os.devnull).open("w") for each in (sys.stdout, sys.stderr))  # noqa: SIM115
    try:
        sys.exit(huodist.main(prog_name="huodist", standalone_mode=False))
    except click.ClickException as error:
        _show_misuse(error)
        sys.exit(2)
    except click.Abort:
        _fail("interrupted.", 130)
    except HuodistError as error:
        _fail(str(error), 2 if isinstance(error, InputError) else 1)
    except Exception as error:
        if lacks_memory(error):
            _fail(_out_of_memory(), 1)
        if not isinstance(error, OSError) or error.errno not in (errno.ENOSPC, errno.EDQUOT):
            raise
        os.dup2(os.open(os.devnull, os.O_WRONLY), 1)  # Python would flush what is left at exit, and fail again
        _fail(f"Can't write to standard output: {error.strerror}. Free some space, or write elsewhere.", 1)


def _address_space() -> int:
    """The bytes that `ulimit -v` allows."""
    return resource.getrlimit(resource.RLIMIT_AS)[0]


def _out_of_memory() -> str:
    if (limit := _address_space()) == resource.RLIM_INFINITY:
        return "out of memory. Raise the thresholds, or use a machine with more memory."
    return (
        f"out of memory, since `ulimit -v` allows {limit // 10**6:,} MB. It also counts what libraries and threads "
        "reserve and never use. Raise it, and limit the run with --memory instead."
    )


def _show_misuse(error: click.ClickException) -> None:
    """Click repeats the argument that it has no use for, which can be a URL with a password."""
    from huodist.runtime.storage.urls import argument_without_secrets

    error.show(shown := io.StringIO())
    text = shown.getvalue()
    for word in sys.argv[1:]:
        text = text.replace(word, argument_without_secrets(word))
    click.echo(text, err=True, nl=False)


def _fail(message: str, code: int) -> NoReturn:
    from huodist.cli.messages import show_error

    show_error(message)
    sys.exit(code)
