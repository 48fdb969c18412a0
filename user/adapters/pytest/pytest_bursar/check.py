"""One run of one test: its span, its interruption and its verdict."""

from __future__ import annotations

import contextlib
import gc
import threading
from collections.abc import Iterator

import pytest

from .interrupt import Interrupts
from .link import Fields, Link, Reply
from .options import Options, has_budget
from .results import headline
from .span import Span
from .stdlib import default_executor_threads, stop_busy_threads

# Bound now, since tests may patch them.
collect_garbage, all_threads = gc.collect, threading.enumerate


def release(item: pytest.Item | None) -> None:
    """What only a reference cycle holds is no leak, nor what pytest is about to let go of."""
    if getattr(item, "funcargs", None):
        setattr(item, "funcargs", {})
    collect_garbage()


class Check:
    def __init__(self, address: str, item: pytest.Item, options: Options) -> None:
        self.item = item
        self.options = options
        self.outcome: Fields = []
        self.reply: Reply | None = None  # once the span has ended
        self.interrupts: Interrupts | None = None
        self.is_teardown = False
        self.stuck_threads: list[threading.Thread] = []
        self.link = Link(address)
        try:
            self._begin(item.nodeid, options)
        except BaseException:
            self.close()
            raise

    def _begin(self, name: str, options: Options) -> None:
        enforce = options.get("enforce") or "interrupt"
        options = {**options, "enforce": "report" if enforce == "interrupt" else enforce}
        if enforce == "interrupt" and has_budget(options):
            self._threads_before = set(all_threads())
            self.interrupts = Interrupts()
            options["interrupt"] = self.interrupts.signal
        self.span = Span(self.link, name, options)

    def close(self) -> None:
        self.link.close()
        if self.interrupts:
            self.interrupts.close()

    @property
    def interrupted(self) -> bool:
        return bool(self.interrupts and self.interrupts.count)

    def interruptible(self, armed: bool = True) -> contextlib.AbstractContextManager[None]:
        return self.interrupts.armed(armed) if self.interrupts else contextlib.nullcontext()

    @contextlib.contextmanager
    def paused(self) -> Iterator[None]:
        with self.interruptible(False), self.span.paused():
            yield

    def stop(self) -> None:
        self.span.stop(default_executor_threads())

    def end(self, defer: bool, torn_down: bool) -> Reply:
        """With `defer`, what is left may yet be released, and is judged later."""
        if self.reply is None:
            failed: Fields = [("status", 1)] if self.interrupted else []
            self.reply = self.span.end(
                failed or self.outcome, defer, lambda: release(self.item if torn_down else None)
            )
            if not self.span.checks_leaks:
                self.reply["unchecked"] = "1"
        return self.reply

    def end_interrupted(self) -> Reply:
        reply = dict(self.end(defer=False, torn_down=False))
        if self.interrupts:
            reply["text"] = reply.get("text", "") + self.interrupts.tasks
            if self.interrupts.latest:
                self.interrupts.latest.msg = headline(reply).removeprefix("Over budget: ")
            self.interrupts.close()
            self.interrupts = None
        started = [thread for thread in all_threads() if thread not in self._threads_before]
        self.stuck_threads += started
        stop_busy_threads(started)
        return reply

    def begin_teardown(self) -> None:
        """An interrupted test has spent its budget, and its fixtures may hang as well."""
        self.reply = None
        self.outcome = []
        self.is_teardown = True
        self._begin(
            f"{self.item.nodeid} (teardown)", {**self.options, "leaks": False, "gauges": None}
        )
