"""The keeper: it starts a jail from the spec on its standard input, and outlives it."""

import json
import os
import select
import signal
import socket
import sys
from contextlib import suppress

from fairtrial_sandbox.jail.inside import linux, warden
from fairtrial_sandbox.jail.inside.protocol import NOBODY, Spec
from fairtrial_sandbox.jail.inside.reporting import or_report_failure


def main() -> None:
    spec: Spec = json.load(sys.stdin)
    os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
    os.umask(0o022)
    reports, inits, lifeline, *joins = map(int, sys.argv[1:])
    control = socket.socket(fileno=reports)
    with or_report_failure(control, 0):
        pid = _start_warden(spec, control, inits, joins)
    control.close()
    os.close(inits)

    either = select.poll()
    either.register(lifeline, select.POLLIN)
    either.register(linux.pidfd_open(pid), select.POLLIN)
    either.poll()
    # The kernel kills every process of a namespace with its PID 1, and waits for them.
    os.kill(pid, signal.SIGKILL)
    os.waitpid(pid, 0)
    # The service may still read the cgroups, to learn what ended the jail.
    while os.read(lifeline, 1):
        pass
    for folder in spec["cgroups"]:
        for cgroup, _, _ in os.walk(folder, topdown=False):
            with suppress(OSError):
                os.rmdir(cgroup)
    os._exit(0)


def _start_warden(spec: Spec, control: socket.socket, inits: int, joins: list[int]) -> int:
    uid, gid = os.geteuid(), os.getegid()
    if spec["first_uid"] is None:
        linux.unshare(linux.NEWUSER)
        linux.map_ids("self", f"{uid} {uid} 1", f"{gid} {gid} 1")
        # Root is left unmapped in the jail, so that `exec` never grants a capability.
        users, groups = f"{NOBODY} {uid} 1", f"{NOBODY} {gid} 1"
    else:
        os.setgroups([])
        users = groups = f"1 {spec['first_uid'] + 1} {NOBODY}"
    linux.unshare(linux.NEWPID)
    ours, theirs = socket.socketpair()
    if (pid := os.fork()) == 0:
        ours.close()
        warden.run(spec, control, theirs, inits, joins)
    theirs.close()
    if ours.recv(1):
        linux.map_ids(str(pid), users, groups)
        ours.send(b".")
    ours.detach()
    return pid


main()
