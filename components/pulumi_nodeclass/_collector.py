"""Keeps Python's garbage collector from slowing a program with many classes.

Each class keeps dozens of Pulumi's futures alive until the end. With 500 classes, looking through them again and again
took a third of the program's time.
"""

from __future__ import annotations

import atexit
import gc
from weakref import finalize

MANY_CLASSES = 20
_ALLOCATIONS_BETWEEN_COLLECTIONS = 100_000


def collect_rarely(while_alive: object) -> None:
    """Leaves alone a program that has switched the collector off, or made it rarer still."""
    usual = gc.get_threshold()
    if 0 < usual[0] < _ALLOCATIONS_BETWEEN_COLLECTIONS:
        gc.set_threshold(_ALLOCATIONS_BETWEEN_COLLECTIONS, *usual[1:])
        finalize(while_alive, gc.set_threshold, *usual)
        # The engine waits for the process to end, and a last collection frees nothing that the exit does not.
        atexit.unregister(gc.freeze)
        atexit.register(gc.freeze)
