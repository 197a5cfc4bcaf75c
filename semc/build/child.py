"""The worker process: it takes pickled jobs from its parent, one at a time, until the parent goes."""

import gc
import importlib
import os
import pickle
import queue
import sys
import threading
import time
import traceback
from typing import Any, BinaryIO

from semc.errors import SemcError

# Python may print while it starts, from `sitecustomize` or a `.pth` file. The replies follow this line.
GREETING = b"\0semc worker\n"


def main() -> None:
    # The pipes move off the standard streams, since PySDD prints and a source may be named /dev/stdin.
    requests, replies = os.fdopen(os.dup(0), "rb"), os.fdopen(os.dup(1), "wb")
    threading.Thread(target=_watch_parent, args=(os.getppid(),), daemon=True).start()
    for stream in (0, 1, 2):
        os.dup2(os.open(os.devnull, os.O_RDWR), stream)
    replies.write(GREETING)
    replies.flush()

    def reply(*message: object) -> None:
        pickle.dump(message, replies, pickle.HIGHEST_PROTOCOL)
        replies.flush()

    # Numba loads SciPy's BLAS if it can. No loop needs it, and short of address space it spins for ever.
    sys.modules["scipy"] = None  # type: ignore[assignment]
    gc.set_threshold(1_000_000)  # compiling makes millions of small containers, and no cycles
    from semc import jit  # and so NumPy, while the parent still prepares the job

    jit.on_building = lambda: reply("building", None)
    # Only now, since unpickling imports NumPy too, and two threads that import it can deadlock.
    jobs: queue.SimpleQueue[Any] = queue.SimpleQueue()
    threading.Thread(target=_listen, args=(requests, jobs), daemon=True).start()
    while True:
        folder, module, function, arguments = jobs.get()
        try:
            os.chdir(folder)
            job = getattr(importlib.import_module(module), function)
            reply("result", job(lambda *progress: reply("progress", progress), *arguments))
        except SemcError as error:
            reply("error", error)
        except MemoryError:
            reply("error", MemoryError("out of memory"))
        except Exception:
            reply("error", RuntimeError(f"the worker process failed:\n{traceback.format_exc()}"))


def _listen(requests: BinaryIO, jobs: queue.SimpleQueue[Any]) -> None:
    try:
        while True:
            jobs.put(pickle.load(requests))
    finally:
        os._exit(0)


def _watch_parent(parent: int) -> None:
    """A fork of the parent can hold the pipe open after the parent has died."""
    while os.getppid() == parent:
        time.sleep(0.5)
    os._exit(0)


if __name__ == "__main__":
    main()
