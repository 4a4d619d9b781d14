"""`fairtrial admin keys`."""

from pathlib import Path

import click

from fairtrial_cli.terminal import Exit, json_option, print_json, print_table, say, tell


@click.group()
def keys() -> None:
    """Make, rotate and check the keys in FAIRTRIAL_KEYS."""


@keys.command()
@click.option(
    "--host",
    "hosts",
    multiple=True,
    required=True,
    metavar="HOST",
    help="A name or address for the TLS certificate. Commas part several.",
)
@click.option("--rotation", default="", metavar="LABEL", help="A new one renews services' keys.")
@click.option("--root-rotation", default="", metavar="LABEL", help="A new one adds a root.")
@click.option(
    "--copies",
    type=click.Path(file_okay=False, path_type=Path),
    metavar="DIR",
    help="Write each process's files to DIR/PROCESS.",
)
@click.option("--secrets", metavar="NAME", help="Keep the keys in Kubernetes Secrets, NAME-*.")
@json_option
def ensure(
    hosts: tuple[str, ...],
    rotation: str,
    root_rotation: str,
    copies: Path | None,
    secrets: str | None,
    as_json: bool,
) -> None:
    """Make the keys if there are none, and carry out each rotation once."""
    from contextlib import nullcontext

    from fairtrial_cluster.config import read_config
    from fairtrial_cluster.issuing import ensure_keys, write_copies
    from fairtrial_cluster.keys import cluster_root
    from fairtrial_cluster.kubernetes_keys import folder_in_secrets
    from fairtrial_trust.keys import key_id

    with folder_in_secrets(secrets) if secrets else nullcontext(read_config().keys) as folder:
        named = [host.strip() for given in hosts for host in given.split(",")]
        made = ensure_keys(folder, named, rotation, root_rotation)
        if copies:
            write_copies(folder, copies)
        root = key_id(cluster_root(folder))
    said = f"New: {', '.join(made) or 'nothing'}. The root is {root}."
    tell(as_json, {"made": made, "root": root}, said)


@keys.command()
@json_option
def status(as_json: bool) -> Exit:
    """Show when the certificates expire. Exit with 1 if one has under 30 days left."""
    from fairtrial_cluster.config import read_config
    from fairtrial_cluster.keys import HOW_TO_RENEW, cluster_root, day_of, expiries, expiring
    from fairtrial_trust.keys import key_id

    folder = read_config().keys
    root, expires = key_id(cluster_root(folder)), expiries(folder)
    days, soon = {name: day_of(at) for name, at in expires.items()}, list(expiring(expires))
    if as_json:
        print_json({"root": root, "expires": days, "expiring": soon})
    else:
        say(f"The root is {root}.")
        print_table(("Certificate", "Expires"), days.items())
        if soon:
            say(f"Soon to expire: {', '.join(soon)}. {HOW_TO_RENEW}", fg="red")
    return Exit.FAULT if soon else Exit.DONE
