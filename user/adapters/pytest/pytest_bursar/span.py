"""One span, from its beginning to its verdict."""

from __future__ import annotations

import contextlib
from collections.abc import Callable, Iterator
from threading import get_native_id

from .link import Fields, Link, Reply
from .options import Options, option_fields

NAME_MOST = 4096  # bursar keeps less; a parameter's id can be longer than a request


def await_verdict(link: Link, fields: Callable[[], Fields], collect: Callable[[], None]) -> Reply:
    """Calls `collect` before anything is called a leak."""
    reply = link.call("end", fields())
    if "again" in reply:
        collect()
    while "again" in reply:
        reply = link.call("end", fields())
    return reply


class Span:
    """The running test's span: the value of the `bursar` fixture."""

    def __init__(self, link: Link, name: str, options: Options) -> None:
        options = dict(options)
        self.link = link
        self.gauges = options.pop("gauges", None) or {}
        self.working = True
        self._paused = False
        self._thread: Fields = [("thread", get_native_id())]
        fields: Fields = [("name", name[:NAME_MOST])]
        if not options.pop("process-wide", False):
            fields += self._thread
        for key, value in options.items():
            fields += option_fields(key, value)
        reply = link.call("begin", fields + self._measure())
        self.checks_leaks = "unchecked" not in reply and ("leaks", "none") not in fields

    def _measure(self) -> Fields:
        fields: Fields = []
        for name, gauge in self.gauges.items():
            read: Callable[[], int]
            read, tolerance = gauge if isinstance(gauge, tuple) else (gauge, 0)
            fields.append(("gauge", f"{name}:{read()}:{tolerance}"))
        return fields

    def counts(self) -> dict[str, int]:
        """The `fds` and `threads` that this process holds now."""
        return {key: int(value) for key, value in self.link.call("counts").items()}

    def resident(self, pattern: str) -> int:
        """Resident bytes in the mappings whose path contains the text; none is an error."""
        return int(self.link.call("resident", [("pattern", pattern)])["bytes"])

    @contextlib.contextmanager
    def paused(self) -> Iterator[None]:
        """What this thread makes and uses meanwhile is not the span's."""
        if self._paused or not self.working:
            yield
            return
        self.link.call("pause", self._thread)
        self._paused = True
        try:
            yield
        finally:
            self._paused = False
            if self.working:
                self.link.call("resume")

    def stop(self, leaving: list[int]) -> None:
        """Lifts the budgets. This thread leaves the span, and so do those others."""
        if self.working:
            self.working = False
            self.link.call("stop", self._thread + [("thread", tid) for tid in leaving])

    def end(self, outcome: Fields, defer: bool, collect: Callable[[], None]) -> Reply:
        """`outcome` is empty unless the work failed or was skipped, and so is not checked."""
        self.working = False
        flags: Fields = [("defer", True)] if defer else []
        return await_verdict(self.link, lambda: outcome or flags + self._measure(), collect)
