"""`fairtrial doctor`."""

from typing import TYPE_CHECKING

import click

from fairtrial_cli.terminal import Exit, json_option, print_json, say

if TYPE_CHECKING:
    from fairtrial_conformance.examination import Examination


@click.command()
@click.argument("runtimes", nargs=-1)
@click.option("--full", is_flag=True, help="Also run the misbehaving Harnesses, as a real Job.")
@json_option
def doctor(runtimes: tuple[str, ...], full: bool, as_json: bool) -> Exit:
    """Find out, by trying, what each Runtime enforces on this machine, and how to get more.

    `kubernetes` and `daytona` are tried only if you name them.
    It exits 1 if a check fails, a Runtime that you name is unavailable, or none can isolate.
    """
    import os
    from dataclasses import asdict

    from fairtrial_conformance.examination import examine
    from fairtrial_sandbox.interface import Host
    from fairtrial_sandbox.runtimes import AUTO_ORDER, REMOTE, runtime_names
    from fairtrial_trust.home import cache_folder, settings_folder

    host = Host(cache_folder(), [settings_folder()], os.environ)
    found = {}
    for name in runtimes or [name for name in runtime_names() if name not in REMOTE]:
        found[name] = examine(name, host, full=full, announce=lambda text: say(text, err=True))
        if not as_json:
            _print(found[name])
    usable = [name for name, examination in found.items() if examination.available]
    auto = None if runtimes else next((name for name in AUTO_ORDER if name in usable), None)
    suffices = len(usable) == len(found) if runtimes else auto is not None
    ok = suffices and not any(examination.failures for examination in found.values())
    if as_json:
        print_json({"ok": ok, "auto": auto, "runtimes": [*map(asdict, found.values())]})
    elif auto:
        say(f"`fairtrial run` uses {auto} here.", bold=True)
    elif not runtimes:
        say("No Runtime can isolate code here. Apply one of the fixes above.", fg="red")
    return Exit.DONE if ok else Exit.FAULT


def _print(found: Examination) -> None:
    if not found.available:
        say(f"{found.name}: unavailable", fg="yellow", bold=True)
    else:
        counts = f"{len(found.passed)} of {len(found.passed) + len(found.failures)} checks passed"
        role = "isolates" if found.isolates else "isolates nothing"
        say(f"{found.name}: {role}; {counts}", fg="red" if found.failures else "green", bold=True)
    for control, mechanism in found.controls.items() if found.isolates else ():
        say(f"  {control:<14}{mechanism or 'not enforced'}")
    for check, failure in found.failures.items():
        say(f"  Failed: {check.replace('_', ' ')}: {failure}", fg="red")
    for fix in found.advice:
        say(f"  {fix}")
    say()
