"""How much memory is left, so that a result too large for it is refused before the work."""

import math
import re
from contextlib import suppress
from pathlib import Path


def free_bytes() -> float:
    """What Linux can still give this process. It grants more, and then kills the process for using
    it. Elsewhere this is infinite, and the allocation itself decides."""
    free = math.inf
    with suppress(OSError):
        if found := re.search(r"MemAvailable:\s*(\d+) kB", Path("/proc/meminfo").read_text()):
            free = 1024 * int(found[1])
    # A container's limit, which reads "max" if there is none.
    with suppress(OSError, ValueError):
        free = min(free, int(Path("/sys/fs/cgroup/memory.max").read_text()))
    return free
