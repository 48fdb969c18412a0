"""A bursar span for each test, when pytest runs under `bursar run`.

A span covers the test and its function-scoped fixtures. Its options come from markers, the
closest of which wins: `@pytest.mark.bursar(cpu="2s", ignore=["path=*.log"])`.
"""

from __future__ import annotations

import contextlib
import gc
import os
import socket
import threading
from collections.abc import Callable, Generator, Iterable, Iterator
from pathlib import Path
from typing import Any
from urllib.parse import quote, unquote

import pytest

Fields = list[tuple[str, object]]

NO_RUN = "not under `bursar run`"
RUNS_FOLDER = "/run/bursar-runs"
NAME_MOST = 4096  # bursar keeps less; a parameter's id can be longer than a request


class BursarError(Exception):
    """bursar refused a request, or could not be reached."""


def ask_ancestors() -> str | None:
    """The address on the command line of our guardian. "" if there is none; None if unknown."""
    process = "self"
    with contextlib.suppress(OSError, IndexError):
        while process != "0":
            stat = Path(f"/proc/{process}/stat").read_bytes()
            if b" (bursar-guard) " in stat:
                line = Path(f"/proc/{process}/cmdline").read_bytes().partition(b"\0")[0]
                return os.fsdecode(line.split(b" ", 1)[1])
            process = stat.rpartition(b")")[2].split()[1].decode()
        return ""
    return None


def ask_runs(other_namespaces_only: bool) -> str:
    """Names sort by the time at which their runs began, so the last that knows us is innermost."""
    with contextlib.suppress(OSError):
        own = other_namespaces_only and f"-{os.stat('/proc/self/ns/pid').st_ino}"
        for name in sorted(os.listdir(RUNS_FOLDER), reverse=True):
            if own and name.endswith(own):
                continue
            with contextlib.suppress(OSError, BursarError):
                # A run that is stopped does not answer.
                with contextlib.closing(Link(f"{RUNS_FOLDER}/{name}", timeout=5)) as link:
                    link.call("hello")
                return "@" + name
    return ""


def find_socket() -> str:
    """The socket of the run above, or else the agent's, or else nothing."""
    agent = os.environ.get("BURSAR_AGENT") or "/run/bursar/agent.sock"
    above = os.environ.get("BURSAR_SOCKET") or ask_ancestors()
    return above or ask_runs(above == "") or (agent if os.path.exists(agent) else "")


class Link:
    """One connection to bursar."""

    def __init__(self, address: str, timeout: float | None = None) -> None:
        self._socket = socket.socket(socket.AF_UNIX)
        self._socket.settimeout(timeout)
        try:
            if address[0] != "@":
                self._socket.connect(address)
            # Unlike an abstract name, a path crosses network namespaces.
            elif self._socket.connect_ex(f"{RUNS_FOLDER}/{address[1:]}"):
                self._socket.connect("\0" + address[1:])
        except OSError as error:
            self._socket.close()
            raise BursarError(
                f"cannot reach bursar at {address} (has the run ended, or is this another "
                f"network namespace?): {error}"
            ) from None

    def call(self, verb: str, fields: Iterable[tuple[str, object]] = ()) -> dict[str, str]:
        words = [verb]
        for key, value in fields:
            text = quote(str(value), errors="backslashreplace")
            words.append(key if value is True else f"{key}={text}")
        try:
            self._socket.sendall(" ".join(words).encode() + b"\n")
        except BrokenPipeError:
            pass  # A server that turned us away has left its reason to be read.
        with self._socket.makefile("rb") as stream:
            line = stream.readline().decode()
        if not line.endswith("\n"):
            raise BursarError("bursar closed the connection")
        status, *pairs = line.split()
        reply = {key: unquote(value) for key, _, value in (p.partition("=") for p in pairs)}
        if status != "ok":
            raise BursarError(reply["message"])
        return reply

    def close(self) -> None:
        self._socket.close()


def option_fields(key: str, value: object) -> Fields:
    """None, or False for anything but `leaks`, leaves the option at its default."""
    values = list(value) if isinstance(value, (list, tuple, set, frozenset)) else [value]
    if key == "leaks" and value is not None and value is not True:
        return [(key, ",".join(map(str, values)) if value else "none")]
    return [(key, one) for one in values if one is not None and one is not False]


class Span:
    """The running test's span: the value of the `bursar` fixture."""

    def __init__(self, address: str, name: str, options: dict[str, Any]) -> None:
        self.outcome: Fields = []
        self._gauges = options.pop("gauges", {})
        fields: Fields = [("name", name[:NAME_MOST]), ("enforce", "report")]
        if not options.pop("process_wide", False):
            fields.append(("thread", threading.get_native_id()))
        for key, value in options.items():
            fields += option_fields(key.replace("_", "-"), value)
        self.link = Link(address)
        try:
            self.link.call("begin", fields + self._measure())
        except BaseException:
            self.link.close()
            raise

    def _measure(self) -> Fields:
        fields: Fields = []
        for name, gauge in self._gauges.items():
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

    def end(self) -> dict[str, str]:
        try:
            reply = self.link.call("end", self.outcome + self._measure())
            if "again" in reply:
                # What only a reference cycle holds is garbage, not a leak.
                gc.collect()
            while "again" in reply:
                reply = self.link.call("end", self.outcome + self._measure())
            return reply
        finally:
            self.link.close()


class Plugin:
    def __init__(self) -> None:
        # Read once: tests may patch the environment.
        self.address = find_socket()
        self.required = os.environ.get("BURSAR_REQUIRE", "") not in ("", "0")
        self.span: Span | None = None

    @pytest.fixture(autouse=True)
    def _bursar_span(self, request: pytest.FixtureRequest) -> Iterator[None]:
        if not self.address:
            if self.required:
                pytest.fail(f"bursar: {NO_RUN}, and BURSAR_REQUIRE is set", pytrace=False)
            yield
            return
        options: dict[str, Any] = {}
        for marker in reversed(list(request.node.iter_markers("bursar"))):
            if marker.args:
                raise BursarError('the marker takes keywords only, as in bursar(cpu="2s")')
            options.update(marker.kwargs)
        span = self.span = Span(self.address, request.node.nodeid, options)
        yield
        self.span = None
        reply = span.end()
        if reply["verdict"] not in ("ok", "failed", "deferred"):
            pytest.fail(reply["text"], pytrace=False)

    @pytest.fixture
    def bursar(self, _bursar_span: None) -> Span:
        """This test's span, for counts() and resident(). Outside a run the test is skipped."""
        if not self.span:
            pytest.skip(f"bursar: {NO_RUN}")
        return self.span

    @pytest.hookimpl(hookwrapper=True)  # type: ignore[misc]
    def pytest_fixture_setup(self, fixturedef: Any) -> Iterator[None]:
        """A wider fixture that a test asks for on the fly outlives it, and is not its leak."""
        span = self.span if fixturedef.scope != "function" else None
        if span:
            self.span = None
            span.link.call("pause")
        yield
        if span:
            span.link.call("resume")
            self.span = span

    @pytest.hookimpl(hookwrapper=True)  # type: ignore[misc]
    def pytest_runtest_makereport(self, call: pytest.CallInfo[None]) -> Generator[None, Any, None]:
        """The traceback of a test that raised keeps its files open, so it is not checked."""
        report = (yield).get_result()
        if self.span and call.excinfo:
            self.span.outcome = [("skipped", True) if report.skipped else ("status", 1)]

    def pytest_terminal_summary(self, terminalreporter: Any) -> None:
        if not self.address:
            terminalreporter.write_line(
                f"bursar: leak checks and budgets SKIPPED: {NO_RUN}", yellow=True
            )


def pytest_configure(config: pytest.Config) -> None:
    config.addinivalue_line(
        "markers", "bursar(**options): options of this test's span, such as cpu='2s'"
    )
    config.pluginmanager.register(Plugin(), "bursar-spans")
