"""Finds the command that was asked for, and turns its errors into messages and exit statuses."""

import gc
import os
import sys
from importlib import import_module
from pathlib import Path

import click

from fairtrial_cli.terminal import Exit, print_error, print_json, say
from fairtrial_formats.errors import FairtrialError, InputError
from fairtrial_formats.version import VERSION

COMMANDS = sorted(
    name.removesuffix(".py")
    for name in os.listdir(Path(__file__).with_name("commands"))
    if not name.startswith("_")
)
"""Each module under `commands` defines the command of its own name."""


class _Commands(click.Group):
    def list_commands(self, ctx: click.Context) -> list[str]:
        return COMMANDS

    def get_command(self, ctx: click.Context, name: str) -> click.Command | None:
        if name not in COMMANDS:
            if meant := self._meant(ctx, name):
                raise click.UsageError(f"No such command {name!r}. Did you mean {meant!r}?", ctx)
            return None
        module = import_module(f"fairtrial_cli.commands.{name}")
        command: click.Command = getattr(module, name)
        return command

    def _meant(self, ctx: click.Context, name: str) -> str | None:
        """The command that was typed without its group, or else misspelt."""
        from difflib import get_close_matches

        for group in ("job", "trial", "auth", "env"):
            if name in getattr(self.get_command(ctx, group), "commands", ()):
                return f"{group} {name}"
        return next(iter(get_close_matches(name, COMMANDS, n=1)), None)


@click.group(cls=_Commands, context_settings={"help_option_names": ["-h", "--help"]})
@click.option(
    "-C",
    "folder",
    metavar="DIR",
    default=".",
    type=click.Path(path_type=Path),
    help="The project. By default it is found from the current folder upward.",
)
@click.version_option(VERSION, prog_name="fairtrial")
@click.pass_context
def fairtrial(context: click.Context, folder: Path) -> None:
    """Run AI agents on tasks, in isolation, and get signed scores that hold up."""
    context.obj = folder


def _failed(status: Exit, message: str) -> Exit:
    if "--json" in sys.argv:
        print_json({"error": {"code": status.name.lower(), "message": message}})
    return status


def _print_notes(error: BaseException) -> None:
    for note in getattr(error, "__notes__", ()):
        say(note, err=True)


def _run() -> int:
    try:
        return int(fairtrial.main(prog_name="fairtrial", standalone_mode=False) or Exit.DONE)
    except click.ClickException as error:
        if isinstance(error, click.NoSuchOption) and error.option_name == "-C":
            error = click.UsageError("-C goes before the command: fairtrial -C DIR COMMAND.")
        error.show()
        return _failed(Exit.BAD_INPUT, error.format_message())
    except (click.Abort, KeyboardInterrupt) as error:
        _print_notes(error.__cause__ or error)
        return _failed(Exit.INTERRUPTED, "Interrupted.")
    except BrokenPipeError:
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return Exit.FAULT
    except (FairtrialError, OSError) as error:
        print_error(str(error))
        _print_notes(error)
        return _failed(Exit.BAD_INPUT if isinstance(error, InputError) else Exit.FAULT, str(error))


def main() -> None:
    # A command is short-lived, and most of what it allocates is its imports.
    gc.set_threshold(100_000, 50, 100)
    # gRPC would log each connection that ends.
    os.environ.setdefault("GRPC_VERBOSITY", "NONE")
    # Pydantic would read the metadata of every installed package, in search of plugins.
    os.environ.setdefault("PYDANTIC_DISABLE_PLUGINS", "__all__")
    status = _run()
    gc.freeze()
    sys.exit(status)
