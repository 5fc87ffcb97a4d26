"""The clocks that the benchmarks share."""

import math
import time


def timed(work, *arguments, **named):
    """The seconds of one call, and its result, so that freeing it is not timed."""
    start = time.perf_counter()
    result = work(*arguments, **named)
    return time.perf_counter() - start, result


def best_seconds(work, *arguments, budget=0.7):
    """The best time of as many calls as fit in the budget, and at least one."""
    best = math.inf
    while budget > 0:
        seconds = timed(work, *arguments)[0]
        best, budget = min(best, seconds), budget - seconds
    return best
