"""The timing loop of the peers' scripts. These also run on Python 3.11, the last that SPAMS builds on."""

import json
import math
import time
from collections.abc import Callable
from typing import Any


def measure_minimum(work: Callable[[], Any]) -> Any:
    """Repeat work for half a second, and at least twice if it takes under 2 s. Print its minimum time."""
    deadline, minimum, run_count = time.perf_counter() + 0.5, math.inf, 0
    while run_count == 0 or (run_count == 1 and minimum < 2) or time.perf_counter() < deadline:
        start = time.perf_counter()
        result = work()
        minimum, run_count = min(minimum, time.perf_counter() - start), run_count + 1
    print(json.dumps({"seconds": minimum}))
    return result
