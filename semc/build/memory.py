"""How much memory this process may use, which in a container or a cluster job is not the machine's."""

import os
import sys
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path, PurePosixPath

import psutil

if sys.platform != "win32":
    import resource

_LARGEST_DEFAULT = 2**33
_PROC = Path("/proc/self")


def default_budget() -> int:
    """8 GiB, or three quarters of the tightest limit if that is less."""
    limits = [psutil.virtual_memory().total, *_cgroup_limits(), *_slurm_limits(), *_resource_limits()]
    return min(_LARGEST_DEFAULT, min(limits) * 3 // 4)


def _cgroup_limits() -> Iterator[int]:
    for folder in _cgroup_folders():
        for name in ("memory.max", "memory.high", "memory.limit_in_bytes"):  # the last is version 1's
            with suppress(OSError, ValueError):  # a group with no limit has no file, or the word `max`
                yield int((folder / name).read_bytes())


def _cgroup_folders() -> Iterator[Path]:
    """Of this process's groups, and of those above them, whose limits bind it too."""
    try:
        memberships, mounts = (os.fsdecode((_PROC / name).read_bytes()) for name in ("cgroup", "mountinfo"))
    except OSError:
        return
    groups = {}  # by the type of the file system that shows the group
    for line in memberships.splitlines():
        _, controllers, path = line.split(":", 2)
        if not controllers or "memory" in controllers.split(","):
            groups["cgroup" if controllers else "cgroup2"] = PurePosixPath(path)
    for line in mounts.splitlines():
        mount, _, file_system = line.partition(" - ")
        if group := groups.get(file_system.partition(" ")[0]):
            # A container's mount shows only the groups from its own downwards.
            top, mount_point = mount.split(" ")[3:5]
            for ancestor in (group, *group.parents):
                if ancestor.is_relative_to(top):
                    yield Path(mount_point, ancestor.relative_to(top))


def _slurm_limits() -> Iterator[int]:
    """A cluster without cgroups polls its jobs, and states their limits only in the environment."""

    def number(name: str) -> int:
        text = os.environ.get(name, "")
        return int(text) if text.isdecimal() else 0

    of_all_cpus = number("SLURM_MEM_PER_CPU") * number("SLURM_CPUS_ON_NODE")
    if mebibytes := number("SLURM_MEM_PER_NODE") or of_all_cpus:
        yield mebibytes * 2**20


def address_space_limit() -> int | None:
    """In bytes, as `ulimit -v` sets it."""
    if sys.platform == "win32":
        return None
    soft, _ = resource.getrlimit(resource.RLIMIT_AS)
    return None if soft == resource.RLIM_INFINITY else soft


def _resource_limits() -> Iterator[int]:
    if sys.platform != "win32":
        for kind in (resource.RLIMIT_AS, resource.RLIMIT_DATA, resource.RLIMIT_RSS):
            soft, _ = resource.getrlimit(kind)
            if soft != resource.RLIM_INFINITY:
                yield soft
