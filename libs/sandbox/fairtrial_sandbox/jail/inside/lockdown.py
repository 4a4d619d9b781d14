"""What a fork of the template does to become a sandbox."""

import os
import resource
import socket

from fairtrial_sandbox.jail.inside import linux, loopback, seccomp, tree
from fairtrial_sandbox.jail.inside.protocol import SCRATCH, Report, Spec
from fairtrial_sandbox.jail.inside.reporting import report


def enter(
    spec: Spec, control: socket.socket, number: int, descriptors: list[int], *, with_proc: bool
) -> socket.socket:
    """Lock this process down, and return its line to the service."""
    line, log, *joins = descriptors
    relay_stream = joins.pop(0) if spec["routes"] else None
    join_cgroups(joins)
    # A process group reaches across PID namespaces.
    os.setsid()
    os.dup2(log, 1)
    os.dup2(log, 2)
    if spec["first_uid"] is not None:
        os.setresgid(number, number, number)
        os.setresuid(number, number, number)
    linux.prctl(linux.SET_DUMPABLE, 1)

    linux.unshare(linux.NEWNS | linux.NEWNET | linux.NEWIPC | linux.NEWUTS | linux.NEWCGROUP)
    tree.mount_scratch(spec["disk_mb"])
    tree.mount_terminals()
    if spec["builds"]:
        tree.mount_layer()
    if with_proc:
        tree.mount_proc("/proc")
    served = [listener.detach() for listener in loopback.bring_up(spec, relay_stream)]

    # In a user namespace of its own, it has no say over those above, and its processes are
    # counted apart. No uid is mapped, so it sees itself as nobody.
    uid, gid = os.geteuid(), os.getegid()
    linux.unshare(linux.NEWUSER)
    if spec["builds"]:
        # Root by name alone: with no_new_privs, `exec` gives no capability back.
        linux.map_ids("self", f"0 {uid} 1", f"0 {gid} 1")
    for limit, value in spec["rlimits"]:
        _lower(limit, value)
    linux.keep_capabilities()
    seccomp.SANDBOX.install()

    scratch = os.open(SCRATCH, os.O_RDONLY)
    report(control, Report.STARTED, number, descriptors=[scratch, *served])
    control.close()
    linux.close_all_but(line)
    os.set_inheritable(line, False)
    return socket.socket(socket.AF_UNIX, socket.SOCK_STREAM, 0, line)


def join_cgroups(joins: list[int]) -> None:
    for descriptor in joins:
        os.write(descriptor, b"0")


def limit_template(spec: Spec) -> None:
    # With fewer capabilities than the warden, it cannot reach into the warden or an init.
    linux.keep_capabilities(
        linux.CAP_SETGID,
        linux.CAP_SETUID,
        linux.CAP_NET_BIND_SERVICE,
        linux.CAP_NET_ADMIN,
        linux.CAP_NET_RAW,
        linux.CAP_SYS_ADMIN,
    )
    for limit, value in spec["rlimits"]:
        # This one would count the processes of all its sandboxes together.
        if limit != resource.RLIMIT_NPROC:
            _lower(limit, value)


def _lower(limit: int, value: int) -> None:
    _, ceiling = resource.getrlimit(limit)
    value = value if ceiling == resource.RLIM_INFINITY else min(value, ceiling)
    resource.setrlimit(limit, (value, value))
