"""`fairtrial auth`."""

import os
import sys
from contextlib import suppress
from pathlib import Path

import click

from fairtrial_cli.terminal import json_option, say, tell
from fairtrial_formats.errors import FairtrialError


@click.group()
def auth() -> None:
    """Sign in to a cluster, and choose a project there."""


@auth.command()
@click.argument("server", required=False)
@click.option(
    "--ca",
    type=click.Path(path_type=Path),
    metavar="FILE",
    envvar="FAIRTRIAL_CA",
    help="The certificate of the cluster's own authority, if it has one.",
)
@click.option("--browser/--no-browser", default=True, help="Whether to open the page.")
@json_option
def login(server: str | None, ca: Path | None, browser: bool, as_json: bool) -> None:
    """Get a 30-day key, by approval in a browser. SERVER is HOST:PORT, or else the last one."""
    from fairtrial._login import log_in
    from fairtrial._saved_sign_in import chosen_server
    from fairtrial._sign_in import read_authority

    def show(page: str, code: str) -> None:
        say(f"Open {page}\nApprove only if the page shows the code {code}. Waiting…", err=True)
        if browser and sys.stderr.isatty() and page.startswith("https://"):
            click.launch(page)

    place = chosen_server(server)
    if earlier_root := log_in(place, read_authority(ca) if ca else None, show):
        say(
            f"The root key of {place.address} has changed since you last signed in. Ask its "
            f"operator if you did not expect that. The earlier one is now {earlier_root}.",
            err=True,
        )
    if os.environ.get("FAIRTRIAL_KEY"):
        say("FAIRTRIAL_KEY is set, and commands will use it in place of this sign-in.", err=True)
    _show_status(as_json, place.address)


@auth.command()
@click.argument("server", required=False)
@click.option("--force", is_flag=True, help="Forget the key even if the server cannot be told.")
@json_option
def logout(server: str | None, force: bool, as_json: bool) -> None:
    """End the saved key on the server, and forget it."""
    from fairtrial._login import revoke_saved
    from fairtrial._saved_sign_in import chosen_server

    place, revoked = chosen_server(server), False
    if not place.saved():
        tell(as_json, {"server": place.address, "revoked": False}, "You were not signed in.")
        return
    try:
        revoke_saved(place)
        revoked = True
    except FairtrialError as error:
        if not force:
            advice = "The key still works, so it is kept. `--force` forgets it even so."
            raise type(error)(f"{error}\n{advice}") from None
        say("The key still works. Revoke it in the web app.", err=True)
    place.forget()
    tell(as_json, {"server": place.address, "revoked": revoked}, f"Signed out of {place.address}.")


@auth.command()
@click.argument("project")
@json_option
def scope(project: str, as_json: bool) -> None:
    """Choose the project that commands go to. It grants nothing."""
    from fairtrial._login import choose_project

    chosen = choose_project(project)
    tell(as_json, {"project": chosen}, f"Commands now go to {chosen}.")
    if os.environ.get("FAIRTRIAL_PROJECT"):
        say("FAIRTRIAL_PROJECT is set, and wins over this.", err=True)


@auth.command()
@json_option
def status(as_json: bool) -> None:
    """Show whom the key speaks for. Exits 2 if it does not work."""
    _show_status(as_json)


def _show_status(as_json: bool, saved_for: str = "") -> None:
    from fairtrial._saved_sign_in import Server
    from fairtrial._sign_in import given_sign_in, saved_sign_in
    from fairtrial_trust.keys import decode, key_id

    sign_in = saved_sign_in(Server(saved_for)) if saved_for else given_sign_in()
    found, place = sign_in.describe(), Server(sign_in.server)
    saved, kept = place.saved(), "FAIRTRIAL_KEY"
    if saved and saved.key_id == found.id:
        kept = str(place.file) if saved.key else "the OS keyring"
    project, pinned = sign_in.project or found.project, False
    with suppress(FairtrialError):
        pinned = place.pinned_root() == decode(found.root)
    facts = {
        "server": sign_in.server,
        "person": found.person or None,
        "account": found.account,
        "role": found.role,
        "project": project or None,
        "key_id": found.id,
        "expires": found.expires or None,
        "key_kept_in": kept,
        "root_id": key_id(decode(found.root)),
        "root_file": str(place.root_file) if pinned else None,
    }
    unscoped = "none yet: run `fairtrial auth scope NAME` or `fairtrial project create NAME`"
    lines = (
        f"Signed in to {sign_in.server} as {found.person or 'a project key'}.",
        f"  Account  {found.account} ({found.role})",
        f"  Project  {project or unscoped}",
        f"  Key      {found.id}, until {found.expires[:10] or 'it is revoked'}, in {kept}",
        f"  Root     {facts['root_id']}"
        + (f", for `verify --root {place.root_file}`" if pinned else ""),
    )
    tell(as_json, facts, "\n".join(lines))
