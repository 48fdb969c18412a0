"""A pytest plugin for regressions.py: makes heavier the tests that $PLANTED names."""
from __future__ import annotations

import json
import os
import subprocess
import time
from collections.abc import Iterator

import pytest

PLANTED: dict[str, str] = json.loads(os.environ["PLANTED"])


@pytest.hookimpl(hookwrapper=True)  # type: ignore[misc]
def pytest_runtest_call(item: pytest.Item) -> Iterator[None]:
    held = b"x" * (20 << 20) if item.nodeid == PLANTED.get("memory") else None
    if item.nodeid == PLANTED.get("procs"):
        subprocess.run(["true"], check=True)
    start = time.thread_time()
    yield
    del held
    if item.nodeid == PLANTED.get("cpu"):
        end = start + 1.5 * (time.thread_time() - start)
        while time.thread_time() < end:
            pass
