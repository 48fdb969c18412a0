"""What the plugin needs of asyncio and threading, which have no public way to most of it."""

from __future__ import annotations

import atexit
import contextlib
import os
import sys
import threading
from collections.abc import Iterable
from time import clock_gettime_ns, pthread_getcpuclockid, sleep
from typing import Any

TASKS_SHOWN = 10
SAMPLE_SECONDS = 0.05  # ten of the interpreter's switch intervals


def default_executor_threads() -> list[int]:
    """The workers of the loop that asyncio.get_event_loop() returns, which last as long as it."""
    at: Any = sys.modules.get("asyncio.events")
    for name in ("_event_loop_policy", "_local", "_loop", "_default_executor", "_threads"):
        at = getattr(at, name, None)
    threads = list(at) if isinstance(at, set) else []
    return [thread.native_id for thread in threads if thread.is_alive()]


def awaiting_tasks() -> str:
    """A suspended coroutine is on no stack, so a traceback would show only the event loop."""
    asyncio: Any = sys.modules.get("asyncio")
    if not asyncio or not asyncio._get_running_loop():
        return ""
    text = ""
    for task in sorted(asyncio.all_tasks(), key=lambda it: (len(it.get_name()), it.get_name()))[
        :TASKS_SHOWN
    ]:
        places: list[str] = []
        coroutine = task.get_coro()
        while frame := getattr(coroutine, "cr_frame", None):
            code = frame.f_code
            places.insert(0, f"    at {code.co_name} ({code.co_filename}:{frame.f_lineno})\n")
            coroutine = coroutine.cr_await
        text += f'Task "{task.get_name()}" of asyncio:\n' + "".join(places)
    return text


def cpu_time(thread: threading.Thread) -> int:
    """0 once it has ended."""
    with contextlib.suppress(OSError):
        if thread.ident and thread.is_alive():
            return clock_gettime_ns(pthread_getcpuclockid(thread.ident))
    return 0


def stop_busy_threads(threads: Iterable[threading.Thread]) -> None:
    """One that spins would keep later tests waiting for the interpreter's lock, which is sleep."""
    before = {thread: cpu_time(thread) for thread in threads}
    if not before:
        return
    import ctypes

    sleep(SAMPLE_SECONDS)
    for thread, used in before.items():
        if thread.ident and cpu_time(thread) > used:
            ctypes.pythonapi.PyThreadState_SetAsyncExc(
                ctypes.c_ulong(thread.ident), ctypes.py_object(SystemExit)
            )


def exit_despite(threads: list[threading.Thread], status: int) -> None:
    """At its exit Python would wait for these for ever."""

    def leave() -> None:
        if any(thread.is_alive() and not thread.daemon for thread in threads):
            atexit._run_exitfuncs()
            for stream in (sys.stdout, sys.stderr):
                with contextlib.suppress(OSError, ValueError):
                    stream.flush()
            os._exit(status)

    if threads:
        getattr(threading, "_register_atexit")(leave)
