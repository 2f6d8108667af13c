"""What people see in a terminal or a notebook: a progress bar."""

import html
import shutil
import sys
import time
from typing import Any

from ._events import Progress


def in_notebook() -> bool:
    return "IPython" in sys.modules and hasattr(sys.modules["IPython"].get_ipython(), "kernel")


class Bar:
    """One line, redrawn in place. It shows nothing in a log, or for work that is over at once."""

    INTERVAL_SECONDS = 0.2

    def __init__(self) -> None:
        self._drawn_at = time.monotonic()
        self._in_terminal = False
        self._handle: Any = None

    def __call__(self, update: Progress) -> None:
        if time.monotonic() - self._drawn_at < self.INTERVAL_SECONDS:
            return
        self._drawn_at = time.monotonic()
        words = f"{update.fraction:4.0%}  {update.detail}"
        if update.seconds_left is not None:
            words += "  {}:{:02} left".format(*divmod(round(update.seconds_left), 60))
        if in_notebook():
            bar = f'<progress value="{update.fraction:.3f}"></progress>'
            self._show(f"{html.escape(update.task)} {bar} {html.escape(words)}", f"{update.task} {words}")
        elif sys.stderr and sys.stderr.isatty():
            line = f"{update.task} |{'#' * round(20 * update.fraction):20}| {words}"
            line = "".join(filter(str.isprintable, line))[: shutil.get_terminal_size().columns - 1]
            print(f"\r{line}\x1b[K", end="", file=sys.stderr, flush=True)
            self._in_terminal = True

    def erase_line(self) -> None:
        if self._in_terminal:
            print("\r\x1b[K", end="", file=sys.stderr, flush=True)
        self._in_terminal = False

    def close(self) -> None:
        self.erase_line()
        if self._handle:
            self._show("", "")

    def _show(self, markup: str, text: str) -> None:
        content = {"text/html": markup, "text/plain": text}
        if self._handle:
            self._handle.update(content, raw=True)
        else:
            self._handle = sys.modules["IPython"].display.display(content, raw=True, display_id=True)
