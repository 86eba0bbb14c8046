"""Worker processes that do not outlive the process that started them."""

import contextlib
import os
import threading
import time

_POLL_SECONDS = 0.1  # the longest that a worker outlives its parent; a round choice


def exit_with_parent(parent: int) -> None:
    """Have this process end when the one with that id does. A killed parent cannot end its own workers."""
    import psutil

    def watch() -> None:
        with contextlib.suppress(psutil.NoSuchProcess):
            process = psutil.Process(parent)
            while process.is_running() and process.status() != psutil.STATUS_ZOMBIE:
                time.sleep(_POLL_SECONDS)
        os._exit(1)

    threading.Thread(target=watch, name="cliquecut-parent", daemon=True).start()
