"""The system calls that not every build of Python wraps.

Conda's has no pidfd and no memfd, and its `os.closerange` makes one call for each number.
"""

import ctypes
import os
import signal
import struct

NEWNS, NEWCGROUP, NEWUTS, NEWIPC = 0x20000, 0x2000000, 0x4000000, 0x8000000
NEWUSER, NEWPID, NEWNET = 0x10000000, 0x20000000, 0x40000000
NOSUID, NODEV, NOEXEC, BIND, RECURSIVE, PRIVATE = 2, 4, 8, 0x1000, 0x4000, 0x40000
SET_PDEATHSIG, SET_DUMPABLE, SET_SECCOMP, SET_NO_NEW_PRIVS = 1, 4, 22, 38
CAP_SETGID, CAP_SETUID, CAP_SYS_ADMIN = 6, 7, 21
CAP_NET_BIND_SERVICE, CAP_NET_ADMIN, CAP_NET_RAW = 10, 12, 13

_libc = ctypes.CDLL(None, use_errno=True)
_word = ctypes.c_ulong
# Looked up now, so that each sandbox does not do it again.
_mount, _prctl, _unshare, _capset = _libc.mount, _libc.prctl, _libc.unshare, _libc.capset
_mount.argtypes = (ctypes.c_char_p, ctypes.c_char_p, ctypes.c_char_p, _word, ctypes.c_char_p)
_prctl.argtypes = (ctypes.c_int, _word, _word, _word, _word)


def _checked(result: int, call: str) -> int:
    if result == -1:
        number = ctypes.get_errno()
        raise OSError(number, f"{call}: {os.strerror(number)}")
    return result


def unshare(namespaces: int) -> None:
    _checked(_unshare(namespaces), "unshare")


def map_ids(process: str, users: str, groups: str) -> None:
    for name, content in (("setgroups", "deny"), ("uid_map", users), ("gid_map", groups)):
        with open(f"/proc/{process}/{name}", "w") as file:
            file.write(content)


def setns(namespace: int, kind: int) -> None:
    _checked(_libc.setns(namespace, kind), "setns")


def mount(source: str, target: str, kind: str = "", flags: int = 0, options: str = "") -> None:
    result = _mount(
        os.fsencode(source), os.fsencode(target), kind.encode(), flags, options.encode()
    )
    _checked(result, f"mount {target}")


def bind(source: str, target: str) -> None:
    mount(source, target, flags=BIND | RECURSIVE)


def make_read_only(target: str) -> None:
    """Apply to the mount and to all beneath it, and ignore set-uid bits there too."""
    mount_setattr, here, recursive = 442, -100, 0x8000
    change = struct.pack("4Q", 1 | NOSUID, 0, 0, 0)
    result = _libc.syscall(mount_setattr, here, target.encode(), recursive, change, _word(32))
    _checked(result, "mount_setattr")


def pivot_here() -> None:
    """Make the working directory the root, and let go of the old one."""
    pivot_root, detach = {"x86_64": 155, "aarch64": 41}[os.uname().machine], 2
    _checked(_libc.syscall(pivot_root, b".", b"."), "pivot_root")
    _checked(_libc.umount2(b".", detach), "umount")
    os.chdir("/")


def prctl(option: int, first: int, second: int = 0) -> None:
    _checked(_prctl(option, first, second, 0, 0), "prctl")


def keep_capabilities(*capabilities: int) -> None:
    mask = sum(1 << capability for capability in capabilities)
    header = struct.pack("Ii", 0x20080522, 0)
    _checked(_capset(header, struct.pack("6I", mask, mask, 0, 0, 0, 0)), "capset")


def set_file_owner(uid: int) -> None:
    """Choose whose files this thread makes."""
    _libc.setfsgid(uid)
    _libc.setfsuid(uid)


def close_all_but(*kept: int) -> None:
    """Close every descriptor other than the standard three and `kept`."""
    close_range, start = 436, 3
    for end in (*sorted(kept), 2**31 - 1):
        if start < end:
            _checked(_libc.syscall(close_range, start, end - 1, 0), "close_range")
        start = max(start, end + 1)


def memory_file(name: str) -> int:
    close_on_exec = 1
    return _checked(_libc.memfd_create(name.encode(), close_on_exec), "memfd_create")


def pidfd_open(pid: int) -> int:
    return _checked(_libc.syscall(434, pid, 0), "pidfd_open")


def pidfd_kill(pidfd: int) -> None:
    _checked(_libc.syscall(424, pidfd, signal.SIGKILL, None, 0), "pidfd_send_signal")


def child_signals() -> int:
    """A descriptor that is readable when SIGCHLD, which must be blocked, is pending."""
    mask = struct.pack("Q120x", 1 << (signal.SIGCHLD - 1))
    return _checked(_libc.signalfd(-1, mask, os.O_CLOEXEC), "signalfd")


def start_idle_init() -> tuple[int, object]:
    """Start PID 1 of a new namespace, which only ever pauses. Keep its stack until it is dead.

    It shares this process's memory and descriptors, so it costs far less than a fork.
    """
    share_memory, share_descriptors = 0x100, 0x400
    stack = ctypes.create_string_buffer(1 << 14)
    top = ctypes.c_void_p((ctypes.addressof(stack) + len(stack)) & ~15)
    flags = share_memory | share_descriptors | NEWPID | signal.SIGCHLD
    return _checked(_libc.clone(_libc.pause, top, flags, None), "clone"), stack
