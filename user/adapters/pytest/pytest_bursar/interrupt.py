"""Turns the signal that bursar sends at a breach into an exception in the test."""

from __future__ import annotations

import contextlib
import sys
from collections.abc import Iterator
from signal import SIG_DFL, SIG_UNBLOCK, SIGRTMAX, pthread_sigmask, signal
from traceback import walk_stack
from types import FrameType
from typing import Any

import pytest

from .stdlib import awaiting_tasks

# Tests own SIGALRM and SIGUSR1, and valgrind owns SIGRTMAX.
SIGNAL = int(SIGRTMAX) - 1
# Until this one, `finally` and `except` blocks run as written.
FORCED_FROM = 4
# An exception in these would leave pytest's own state half changed. bursar will signal again.
FRAGILE = ("pluggy.", "pytest_bursar.", "_pytest.fixtures.", "_pytest.runner.")
# These pass an exception on, and their cleanup must run.
SPARED = ("asyncio.", "contextlib.", "threading.", "unittest.", "pluggy.", "_pytest.", "pytest_")


class OverBudget(pytest.fail.Exception):  # type: ignore[misc,name-defined]
    """Raised in a test that has passed a budget. `except Exception` does not catch it."""

    __module__ = "builtins"  # as pytest's own, so that its name is short in a summary


def module_of(frame: FrameType) -> str:
    return f"{frame.f_globals.get('__name__')}."


class Interrupts:
    """The handler of SIGNAL for one span."""

    def __init__(self) -> None:
        self.count = 0
        self.latest: OverBudget | None = None
        self.tasks = ""  # where asyncio's tasks were at the first
        self._armed = False
        self._tracers: tuple[Any, Any] | None = None
        self._previous: Any = None
        self.signal = SIGNAL
        try:
            self._previous = signal(SIGNAL, self._handle)
            pthread_sigmask(SIG_UNBLOCK, [SIGNAL])
        except ValueError:
            self.signal = 0  # Python runs handlers only in the main thread.

    def close(self) -> None:
        """Never back to the default action: a signal that is still pending would end pytest."""
        if self._previous not in (None, SIG_DFL):
            signal(SIGNAL, self._previous)
        self._previous = None

    @contextlib.contextmanager
    def armed(self, armed: bool = True) -> Iterator[None]:
        before, self._armed = self._armed, armed
        try:
            yield
        finally:
            self._armed = before
            if self._tracers:
                sys.setprofile(self._tracers[1])
                sys.settrace(self._tracers[0])
                self._tracers = None

    def _handle(self, _: int, frame: FrameType | None) -> None:
        __tracebackhide__ = True
        if not self._armed or not frame or self._is_fragile(frame):
            return
        self.count += 1
        self.tasks = self.tasks or awaiting_tasks()
        if self.count >= FORCED_FROM:
            self._force(frame)
        raise self._exception()

    def _exception(self) -> OverBudget:
        self.latest = OverBudget("interrupted by bursar")
        return self.latest

    @staticmethod
    def _is_fragile(innermost: FrameType) -> bool:
        """armed() itself runs through contextlib."""
        frames = (frame for frame, _ in walk_stack(innermost) if module_of(frame) != "contextlib.")
        return module_of(next(frames)).startswith(FRAGILE)

    def _force(self, innermost: FrameType) -> None:
        """Raises again at the first line of any `except` block that catches the exception."""

        def trace(frame: FrameType, event: str, _: object) -> Any:
            __tracebackhide__ = True
            if event == "line" and self._tracers:
                raise self._exception()
            return trace

        def trace_again(*_: object) -> None:
            """Python turns tracing off when a trace function raises."""
            sys.settrace(lambda *_: None)

        self._tracers = self._tracers or (sys.gettrace(), sys.getprofile())
        for frame, _ in walk_stack(innermost):
            if module_of(frame) == "_pytest.runner.":
                break
            if not module_of(frame).startswith(SPARED):
                frame.f_trace = trace
        sys.setprofile(trace_again)
