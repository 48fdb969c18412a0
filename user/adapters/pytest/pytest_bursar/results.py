"""A verdict, as part of a pytest report."""

from __future__ import annotations

from typing import Any

import pytest

from .link import Reply

# Plain data, since xdist sends it from a worker: the fields of a verdict, `nodeid`, and for a bad
# verdict that came after the test's own reports, a serialized `report`.
Result = dict[str, Any]

NO_RUN = "not under `bursar run`"


def is_bad(reply: Reply) -> bool:
    return reply["verdict"] not in ("ok", "failed", "deferred")


def details(reply: Reply) -> str:
    """The text without its first line, which names the span."""
    return reply.get("text", "").partition("\n")[2].rstrip()


def headline(reply: Reply) -> str:
    return details(reply).partition("\n")[0] or reply["verdict"]


def failed_teardown(item: pytest.Item, reply: Reply) -> pytest.TestReport:
    text = "bursar: " + (details(reply) or reply["verdict"])

    def fail() -> None:
        pytest.fail(text, pytrace=False)

    return pytest.TestReport.from_item_and_call(item, pytest.CallInfo.from_call(fail, "teardown"))


def fail_report(item: pytest.Item, report: pytest.TestReport, reply: Reply) -> None:
    """A report that has failed already keeps its traceback."""
    add_section = getattr(report.longrepr, "addsection", None)
    if report.failed and add_section:
        add_section("bursar", details(reply))
    else:
        report.outcome = "failed"
        report.longrepr = failed_teardown(item, reply).longrepr


def result_of(item: pytest.Item, reply: Reply, late: bool = False) -> Result:
    kept = ("verdict", "known", "warned", "unchecked", "text")
    result: Result = {"nodeid": item.nodeid, **{key: reply[key] for key in kept if key in reply}}
    if late and is_bad(reply):
        result["report"] = item.config.hook.pytest_report_to_serializable(
            config=item.config, report=failed_teardown(item, reply)
        )
    return result
