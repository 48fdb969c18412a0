"""The hooks of the process that runs the tests.

A span begins before a test's first function-scoped fixture, and stops after the teardown of its
last. It ends as the teardown's report is made, when pytest has also torn down the wider fixtures
that no later test needs. If the test used one that lives on, what it left may be that fixture's,
and bursar looks again when the fixture has ended.
"""

from __future__ import annotations

import contextlib
import os
import threading
from collections.abc import Callable, Generator, Iterator
from dataclasses import dataclass
from typing import Any

import pytest

from .check import Check, release
from .link import BursarError, Link, Reply
from .options import Options, has_budget, options_of
from .results import NO_RUN, Result, fail_report, is_bad, result_of
from .span import Span, await_verdict
from .stdlib import exit_despite

# Wider fixtures of pytest and its usual plugins that hold nothing open.
INERT_FIXTURES = frozenset(
    "pytestconfig tmp_path_factory tmpdir_factory doctest_namespace record_testsuite_property "
    "event_loop_policy anyio_backend worker_id testrun_uid".split()
)


@dataclass(eq=False)
class Fixture:
    """A wider fixture, from one setup to its teardown."""

    name: str


@dataclass
class Deferred:
    """A span that bursar judges once these fixtures have ended."""

    id: str
    item: pytest.Item
    settle: object
    fixtures: set[Fixture]


class Plugin:
    def __init__(self, config: pytest.Config, address: str, defaults: Options) -> None:
        self.config = config
        self.address = address
        self.defaults = defaults
        self.required = os.environ.get("BURSAR_REQUIRE", "") not in ("", "0")
        self.item: pytest.Item | None = None  # while its span has yet to begin
        self.check: Check | None = None
        self.refusal: pytest.ExceptionInfo[BaseException] | None = None
        self.in_phase = False
        self.live_fixtures: dict[object, Fixture] = {}  # by definition
        self.recheck = False  # a deferred span may be due
        self.deferred: list[Deferred] = []
        self.late_results: list[Result] = []
        self.stuck_threads: list[threading.Thread] = []

    @pytest.fixture
    def bursar(self) -> Span:
        """This test's span, for counts() and resident(). Outside a run the test is skipped."""
        if self.refusal:
            raise self.refusal.value
        if not self.check:
            pytest.skip(f"bursar: {NO_RUN}")
        return self.check.span

    def _begin(self) -> None:
        """A hook wrapper must not raise, so a refusal waits for the report."""
        item, self.item = self.item, None
        if not item:
            return
        try:
            if self.address:
                self.check = Check(self.address, item, options_of(item, self.defaults))
                item.addfinalizer(self._stop)
            elif self.required:
                raise BursarError(f"{NO_RUN}, and BURSAR_REQUIRE is set")
        except Exception:
            self.refusal = pytest.ExceptionInfo.from_current()

    def _stop(self) -> None:
        check = self.check
        if not check:
            return
        with check.interruptible(False):
            check.stop()
            # A gauge may read from a wider fixture that is about to end.
            if check.span.gauges:
                check.end(defer=bool(self._fixtures_of(check.item)), torn_down=False)

    def _fixtures_of(self, item: pytest.Item) -> set[Fixture]:
        """Only the request knows of those that were asked for on the fly."""
        names = getattr(getattr(item, "_request", None), "fixturenames", ())
        return {fixture for fixture in self.live_fixtures.values() if fixture.name in names}

    @contextlib.contextmanager
    def _phase(self) -> Iterator[None]:
        self.in_phase = True
        with contextlib.ExitStack() as self._leave_phase:
            self._arm()
            yield
        self.in_phase = False

    def _arm(self) -> None:
        if self.check:
            self._leave_phase.enter_context(self.check.interruptible())

    @pytest.hookimpl(hookwrapper=True, trylast=True)  # type: ignore[misc]
    def pytest_runtest_setup(self, item: pytest.Item) -> Generator[None, Any, None]:
        self.item = item
        with self._phase():
            outcome = yield
        if not outcome.excinfo:
            self._begin()
        self.item = None

    @pytest.hookimpl(hookwrapper=True, trylast=True)  # type: ignore[misc]
    def pytest_runtest_call(self) -> Iterator[None]:
        with self._phase():
            yield

    @pytest.hookimpl(hookwrapper=True, trylast=True)  # type: ignore[misc]
    def pytest_runtest_teardown(self) -> Iterator[None]:
        try:
            if self.check and self.check.reply:
                self.check.begin_teardown()
        except BursarError:
            self.refusal = pytest.ExceptionInfo.from_current()
        with self._phase():
            yield

    @pytest.hookimpl(hookwrapper=True, tryfirst=True)  # type: ignore[misc]
    def pytest_fixture_setup(self, fixturedef: Any) -> Iterator[None]:
        if fixturedef.scope == "function":
            if self.item:
                self._begin()
                self._arm()
            yield
            return
        if fixturedef.argname not in INERT_FIXTURES:
            self.live_fixtures[fixturedef] = Fixture(fixturedef.argname)
        # One that is asked for on the fly is neither this test's leak nor its time.
        with self.check.paused() if self.check else contextlib.nullcontext():
            yield

    def pytest_fixture_post_finalizer(self, fixturedef: Any) -> None:
        if self.live_fixtures.pop(fixturedef, None):
            self.recheck = True

    def pytest_enter_pdb(self) -> None:
        """Nobody wants a budget while they debug."""
        if self.check and has_budget(self.check.options):
            self.check.stop()

    @pytest.hookimpl(hookwrapper=True, tryfirst=True)  # type: ignore[misc]
    def pytest_runtest_makereport(
        self, item: pytest.Item, call: pytest.CallInfo[None]
    ) -> Generator[None, Any, None]:
        check, refusal, self.refusal = self.check, self.refusal, None
        call.excinfo = call.excinfo or refusal
        # A subtest is reported in the midst of its test.
        whole = not self.in_phase
        breach = self._guard(check.end_interrupted) if check and check.interrupted and whole else {}
        with contextlib.ExitStack() as stack:
            # Rendering a traceback takes more CPU time than many a test.
            if check and call.excinfo and whole and has_budget(check.options):
                with contextlib.suppress(BursarError):
                    stack.enter_context(check.paused())
            report = (yield).get_result()
        # The traceback of a test that raised keeps its files open, so it is not checked.
        if check and call.excinfo:
            check.outcome = [("skipped", True) if report.skipped else ("status", 1)]
        if breach:
            self._tell(item, report, breach)
        if call.when == "teardown" and whole:
            if check:
                self._finish(check, report, told=bool(breach))
            self._judge_deferred(item)

    @staticmethod
    def _guard(ask: Callable[[], Reply]) -> Reply:
        try:
            return ask()
        except BursarError as error:
            return {"verdict": "incomplete", "text": f"bursar: not checked\n{error}"}

    @staticmethod
    def _tell(item: pytest.Item, report: pytest.TestReport, reply: Reply) -> None:
        setattr(report, "bursar", result_of(item, reply))
        if is_bad(reply) and not hasattr(report, "wasxfail"):
            fail_report(item, report, reply)

    def _finish(self, check: Check, report: pytest.TestReport, told: bool) -> None:
        self.check = None
        self.stuck_threads += check.stuck_threads
        fixtures = self._fixtures_of(check.item)
        with contextlib.closing(check):
            reply = self._guard(lambda: check.end(defer=bool(fixtures), torn_down=True))
        if "reopen" in reply:
            settle = check.options.get("settle")
            self.deferred.append(Deferred(reply["reopen"], check.item, settle, fixtures))
        elif not told and (is_bad(reply) or not check.is_teardown):
            self._tell(check.item, report, reply)

    def _judge_deferred(self, last: pytest.Item | None, every: bool = False) -> None:
        """`last` is the test that has just been torn down."""
        if not self.recheck and not every:
            return
        self.recheck = False
        live = set() if every else set(self.live_fixtures.values())
        due = [span for span in self.deferred if not span.fixtures & live]
        self.deferred = [span for span in self.deferred if span.fixtures & live]
        # The fixtures ended at the same time for all, so one wait serves all.
        settled: set[object] = set()
        for span in due:
            reply = self._guard(lambda: self._reopen(span, span.settle in settled, last))
            if reply["verdict"] == "leak" or int(reply.get("warned", 0)):
                settled.add(span.settle)
            self.late_results.append(result_of(span.item, reply, late=True))

    def _reopen(self, span: Deferred, settled: bool, last: pytest.Item | None) -> Reply:
        with Link(self.address) as link:
            link.call("reopen", [("id", span.id)] + [("settled", True)] * settled)
            return await_verdict(link, list, lambda: release(last))

    @pytest.hookimpl(tryfirst=True)  # type: ignore[misc]
    def pytest_runtest_logreport(self, report: pytest.TestReport) -> None:
        """xdist lets a worker report only the running test, so that one's report carries others."""
        if self.late_results:
            setattr(report, "bursar_late", self.late_results)
            self.late_results = []

    @pytest.hookimpl(trylast=True)  # type: ignore[misc]
    def pytest_sessionfinish(self, session: pytest.Session) -> None:
        """A session that was cut short tears its fixtures down only now."""
        check, self.check = self.check, None
        if check:
            check.outcome = [("skipped", True)]
            with contextlib.closing(check), contextlib.suppress(BursarError):
                check.end(defer=False, torn_down=True)
        self._judge_deferred(None, every=True)
        if hasattr(self.config, "workeroutput"):
            self.config.workeroutput["bursar_late"] = self.late_results
        else:
            self.config.pluginmanager.getplugin("bursar-summary").finish(session, self.late_results)
        self.config.add_cleanup(lambda: exit_despite(self.stuck_threads, int(session.exitstatus)))
