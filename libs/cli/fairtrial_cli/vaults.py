"""`fairtrial secret` and `fairtrial credential`, which differ only in whose the values are."""

import sys
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING

import click

from fairtrial_cli.accounts.asking import signed_in
from fairtrial_cli.terminal import json_option, remote_option, tell
from fairtrial_formats.errors import InputError

if TYPE_CHECKING:
    from fairtrial._accounts import RemoteVault
    from fairtrial_trust.vault import Vault


def _vault(kind: str, start: Path, remote: bool, account: bool = False) -> Vault | RemoteVault:
    if remote or account:
        whose = "person" if kind == "credential" else "account" if account else "project"
        return signed_in().vault(whose)
    from fairtrial_project.location import project_root
    from fairtrial_trust.home import settings_folder
    from fairtrial_trust.vault import Vault

    home = settings_folder()
    return (
        Vault.personal(home)
        if kind == "credential"
        else Vault.of_project(home, project_root(start))
    )


def _read_value(name: str) -> str:
    """Never an argument, which the shell's history and the process list would show."""
    from fairtrial_trust.vault import check_redactable, check_value, check_value_name

    if "=" in name:
        raise InputError(
            "Give the name alone, and type or pipe the value. What you gave may now be in your "
            "shell's history."
        )
    check_value_name(name)
    if sys.stdin.isatty():
        value: str = click.prompt(f"Value of {name}", hide_input=True, err=True)
    else:
        try:
            value = sys.stdin.buffer.read().decode("utf-8-sig")
            value = value.removesuffix("\n").removesuffix("\r")
        except UnicodeDecodeError:
            raise InputError("The value must be UTF-8 text. Encode other data as base64.") from None
    check_redactable(name, value)
    check_value(value)
    return value


def vault_commands(kind: str, summary: str) -> click.Group:
    group = click.Group(kind, help=summary)

    def where(command: Callable[..., None]) -> Callable[..., None]:
        if kind == "secret":
            paying = "On the cluster, as the account's key for a provider on its model list."
            command = click.option("--account", is_flag=True, help=paying)(command)
        return remote_option(command)

    @group.command("set", help=f"Store a {kind}, encrypted. Type the value, or pipe it in.")
    @click.argument("name")
    @where
    @json_option
    @click.pass_obj
    def set_value(start: Path, /, name: str, as_json: bool, **place: bool) -> None:
        from fairtrial_project.location import project_root
        from fairtrial_trust.home import settings_folder
        from fairtrial_trust.leave import Leave

        vault = _vault(kind, start, **place)
        vault.set(name, _read_value(name))
        if kind == "credential":
            with suppress(InputError):
                cluster = signed_in().origin if place["remote"] else ""
                Leave(settings_folder(), project_root(start), cluster).give_credential(name)
        _done(as_json, "stored", name)

    @group.command("list", help=f"List the names of the stored {kind}s.")
    @where
    @json_option
    @click.pass_obj
    def list_names(start: Path, /, as_json: bool, **place: bool) -> None:
        names = _vault(kind, start, **place).names()
        tell(as_json, {"names": names}, "\n".join(names) or f"No {kind} is stored.")

    @group.command("delete", help=f"Delete a stored {kind}.")
    @click.argument("name")
    @where
    @json_option
    @click.pass_obj
    def delete_value(start: Path, /, name: str, as_json: bool, **place: bool) -> None:
        _vault(kind, start, **place).delete(name)
        _done(as_json, "deleted", name)

    return group


def _done(as_json: bool, what: str, name: str) -> None:
    tell(as_json, {what: name}, f"{what.capitalize()} {name}.")
