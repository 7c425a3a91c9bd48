"""Making sure that no process outlives the one that started it."""

import ctypes
import os
import posix  # the functions of `os` are tapped, to learn which files a policy reads
import resource
import signal
import socket
import sys
import time
from contextlib import suppress

_SET_PDEATHSIG = 1
_SET_CHILD_SUBREAPER = 36
_SET_NO_NEW_PRIVS = 38
_QUERY = 0xFFFFFFFF
_ADDR_NO_RANDOMIZE = 0x0040000
_ADDR_COMPAT_LAYOUT = 0x0200000
# Otherwise finding a process's children takes a look at every process on the machine.
_LISTS_CHILDREN = os.path.exists("/proc/thread-self/children")
# Flags with which we open a file to read it, and which spare the call its wait for the keeper's tracing.
UNTRACED = os.O_RDONLY | os.O_CLOEXEC | os.O_NOCTTY | os.O_DSYNC


def _prctl(option: int, value: int) -> None:
    # macOS has no such call. There, process groups and the keeper's lifeline do the clean-up.
    if sys.platform == "linux":
        ctypes.CDLL(None).prctl(option, ctypes.c_ulong(value), 0, 0, 0)


def die_with_parent(how: signal.Signals = signal.SIGKILL) -> None:
    _prctl(_SET_PDEATHSIG, how)


def renounce_privileges() -> None:
    """No program that this thread starts gains any, as a set-uid one would."""
    _prctl(_SET_NO_NEW_PRIVS, 1)


def adopt_orphans() -> None:
    """Descendants whose parent dies become this process's children, even if they left its session."""
    _prctl(_SET_CHILD_SUBREAPER, 1)


def randomise_addresses(randomly: bool, *, upwards: bool = False) -> None:
    """Choose whether the programs that this thread starts get random addresses. A sandbox may ignore it.

    Fixed addresses that go `upwards` are a second layout, in which libraries lie elsewhere.
    """
    if sys.platform == "linux":
        personality = ctypes.CDLL(None).personality
        others = personality(ctypes.c_ulong(_QUERY)) & ~(_ADDR_NO_RANDOMIZE | _ADDR_COMPAT_LAYOUT)
        fixed = _ADDR_NO_RANDOMIZE | (_ADDR_COMPAT_LAYOUT if upwards else 0)
        if others >= 0:
            personality(ctypes.c_ulong(others if randomly else others | fixed))


def kill_group(pid: int) -> None:
    with suppress(ProcessLookupError, PermissionError):
        os.killpg(pid, signal.SIGKILL)


def kill_descendants() -> float:
    """Kill and reap everything below this process. Returns the CPU seconds of what it reaped."""
    seconds = 0.0
    while True:
        try:
            pid, _, usage = os.wait4(-1, os.WNOHANG)
        except ChildProcessError:
            return seconds
        if pid:
            seconds += usage.ru_utime + usage.ru_stime
            continue
        for member in family(os.getpid())[1:]:
            with suppress(ProcessLookupError, PermissionError):
                os.kill(member, signal.SIGKILL)
        time.sleep(0.0005)


def ending(code: int) -> str:
    """How a process ended, from its exit status or the negative of its signal."""
    if code >= 0:
        return f"exited with status {code}"
    return f"was killed by {signal.Signals(-code).name if -code in list(signal.Signals) else f'signal {-code}'}"


def has_children() -> bool:
    if not hasattr(os, "waitid"):  # macOS before Python 3.13
        import psutil

        return bool(psutil.Process().children())
    try:
        os.waitid(os.P_ALL, 0, os.WEXITED | os.WNOHANG | os.WNOWAIT)
    except ChildProcessError:
        return False
    return True


def threads(pid: int) -> list[str]:
    """The folders in /proc of a process's threads. There are none if it has gone, or on macOS."""
    try:
        return [f"/proc/{pid}/task/{thread}" for thread in posix.listdir(f"/proc/{pid}/task")]
    except OSError:
        return []


def read_record(path: str) -> bytes:
    """A small file of /proc, or nothing if its process has gone."""
    try:
        descriptor = posix.open(path, UNTRACED)
        try:
            return os.read(descriptor, 2**16)
        finally:
            os.close(descriptor)
    except OSError:
        return b""


def children(pid: int) -> list[int]:
    if _LISTS_CHILDREN:
        return [int(child) for thread in threads(pid) for child in read_record(f"{thread}/children").split()]
    import psutil

    try:
        return [child.pid for child in psutil.Process(pid).children()]
    except psutil.Error:
        return []


def family(pid: int) -> list[int]:
    """A process and all its descendants, parents first."""
    members = [pid]
    for member in members:
        members += children(member)
    return members


def cpu_time_of(pid: int) -> float:
    """On Linux, the CPU seconds of a process that has not been reaped, without its children's."""
    return time.clock_gettime(~pid << 3 | 2)  # as clock_getcpuclockid(3) makes it


def children_cpu_time() -> float:
    children = resource.getrusage(resource.RUSAGE_CHILDREN)
    return children.ru_utime + children.ru_stime


def cpu_time() -> float:
    """CPU seconds of this process and of the children that it has waited for."""
    return time.process_time() + children_cpu_time()


def peak_memory(usage: resource.struct_rusage) -> int:
    return usage.ru_maxrss * (1 if sys.platform == "darwin" else 1024)


def own_peak_memory() -> int:
    return peak_memory(resource.getrusage(resource.RUSAGE_SELF))


def socket_pair() -> tuple[socket.socket, socket.socket]:
    """Two connected sockets that block, whatever default timeout the user's code has set."""
    ours, theirs = socket.socketpair()
    ours.setblocking(True)
    theirs.setblocking(True)
    return ours, theirs


def python_module(name: str) -> list[str]:
    """The command that runs one of pairsweep's modules. -P keeps a user's queue.py from hiding Python's."""
    return [sys.executable, "-P", "-m", name]
