"""The hooks of the process that reports: pytest itself, or xdist's controller."""

from __future__ import annotations

from collections import Counter
from typing import Any

import pytest

from .link import BursarError, Link
from .options import Options
from .results import NO_RUN, Result, details, headline

LISTED_MOST = 20
WARNINGS_IN_FULL = 5

# How the section counts a test, in its order, and whether it also lists it.
KINDS = {
    "clean": False,
    "with known leaks": False,
    "leaked (warning)": True,
    "leaked": True,
    "over budget": True,
    "could not be checked": True,
    "not checked for leaks": False,
}


def kind_of(result: Result) -> str:
    if result["verdict"] in ("ok", "deferred"):
        if int(result.get("warned", 0)):
            return "leaked (warning)"
        if "unchecked" in result:
            return "not checked for leaks"
        return "with known leaks" if int(result.get("known", 0)) else "clean"
    return {
        "leak": "leaked",
        "over_budget": "over budget",
        "failed": "not checked for leaks",
    }.get(result["verdict"], "could not be checked")


class Summary:
    def __init__(self, config: pytest.Config, address: str, defaults: Options) -> None:
        self.config = config
        self.address = address
        self.defaults = defaults
        self.kinds: dict[str, str] = {}  # of each test; a rerun replaces it
        self.listed: dict[str, Result] = {}
        self.late: list[Result] = []
        self.known_text = ""

    def _count(self, result: Result) -> None:
        kind = self.kinds[result["nodeid"]] = kind_of(result)
        if KINDS[kind]:
            self.listed[result["nodeid"]] = result
        else:
            self.listed.pop(result["nodeid"], None)

    def _log_late(self) -> None:
        late, self.late = self.late, []
        hook = self.config.hook
        for result in late:
            self._count(result)
            if "report" in result:
                data = result.pop("report")
                report = hook.pytest_report_from_serializable(config=self.config, data=data)
                hook.pytest_runtest_logreport(report=report)

    def pytest_runtest_logreport(self, report: pytest.TestReport) -> None:
        if hasattr(report, "bursar"):
            self._count(report.bursar)
        self.late += getattr(report, "bursar_late", [])

    def pytest_runtest_logfinish(self) -> None:
        self._log_late()

    @pytest.hookimpl(optionalhook=True)  # type: ignore[misc]
    def pytest_testnodedown(self, node: Any) -> None:
        self.late += getattr(node, "workeroutput", {}).pop("bursar_late", [])
        self._log_late()

    def _tally_known(self) -> bool:
        """Returns whether a test that had passed turned out to have a new leak."""
        known = self.defaults.get("known")
        try:
            with Link(self.address) as link:
                reply = link.call("tally", [("known", known)] if known else [])
        except BursarError as error:
            self.known_text = f"Known leaks could not be counted: {error}"
            return False
        self.known_text = reply.get("text", "").rstrip()
        return int(reply["leaked"]) > 0 and self.defaults.get("on-leak") != "warn"

    def finish(self, session: pytest.Session, late: list[Result]) -> None:
        self.late += late
        failed_before = session.testsfailed
        self._log_late()
        leaked = bool(self.kinds) and self._tally_known()
        if (leaked or session.testsfailed > failed_before) and not session.exitstatus:
            session.exitstatus = pytest.ExitCode.TESTS_FAILED

    def _own_frame(self, result: Result) -> list[str]:
        """The first in the test's file, or else in the project's."""
        frames = [line for line in details(result).splitlines() if line.lstrip().startswith("at ")]
        own = [it for it in frames if f"({self.config.rootpath}" in it and "-packages/" not in it]
        own.sort(key=lambda it: f"/{result['nodeid'].partition('::')[0]}:" not in it)
        return [f"    {frame.strip()}" for frame in own[:1]]

    def _lines(self) -> list[str]:
        lines: list[str] = []
        warnings = 0
        for nodeid, result in list(self.listed.items())[:LISTED_MOST]:
            lines.append(f"{nodeid}: {headline(result)}")
            # A failure has been shown in full above.
            if kind_of(result) == "leaked (warning)" and warnings < WARNINGS_IN_FULL:
                warnings += 1
                lines += details(result).splitlines()[1:]
            else:
                lines += self._own_frame(result)
        if len(self.listed) > LISTED_MOST:
            lines.append(f"And {len(self.listed) - LISTED_MOST} more; bursar's reports list them.")
        return lines + self.known_text.splitlines()

    def pytest_terminal_summary(self, terminalreporter: Any) -> None:
        if not self.address:
            terminalreporter.write_line(
                f"bursar: leak checks and budgets SKIPPED: {NO_RUN}", yellow=True
            )
        if not self.kinds:
            return
        counts = Counter(self.kinds.values())
        terminalreporter.write_sep("=", "bursar")
        for line in self._lines():
            terminalreporter.write_line(line)
        terminalreporter.write_line(
            f"{len(self.kinds)} test{'s' * (len(self.kinds) > 1)}: "
            + ", ".join(f"{counts[kind]} {kind}" for kind in KINDS if counts[kind]),
            yellow=bool(self.listed),
        )
