"""Passes a call's news on to the log, the bar and the user's functions."""

import logging
from typing import Any, Self

from ._display import Bar
from ._events import EpochEvent, EvaluationEvent, OnEvent, OnProgress, Progress, StepEvent
from ._wording import in_python

_logger = logging.getLogger("lanner")
_EVENTS: dict[str, Any] = {"step": StepEvent, "epoch": EpochEvent, "evaluation": EvaluationEvent}


class Listener:
    def __init__(self, progress: OnProgress = None, on_event: OnEvent = None) -> None:
        self._bar = Bar()
        self._progress = self._bar if progress is None or progress is True else progress
        self._on_event = on_event
        self.errors = ""

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._bar.close()

    def __call__(self, kind: str, news: Any) -> None:
        if kind == "progress":
            if self._progress is not False:
                self._progress(Progress(*news))
        elif kind in _EVENTS:
            if self._on_event is not None:
                self._on_event(_EVENTS[kind](*news))
        elif kind == "error":
            self.errors += news
        else:
            self._bar.erase_line()
            _logger.log(logging.INFO if kind == "info" else logging.WARNING, "%s", in_python(news.rstrip()))
