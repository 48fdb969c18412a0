"""A bursar span for each test, when pytest runs under `bursar run`. See docs/pytest.md."""

from __future__ import annotations

import pytest

from .interrupt import OverBudget
from .link import BursarError, find_socket
from .options import add_options, read_defaults
from .plugin import Plugin
from .span import Span
from .summary import Summary

__all__ = ["BursarError", "OverBudget", "Span"]


def pytest_addoption(parser: pytest.Parser) -> None:
    add_options(parser)


def pytest_configure(config: pytest.Config) -> None:
    config.addinivalue_line(
        "markers", "bursar(**options): options of this test's span, such as cpu='2s'"
    )
    address = find_socket()
    defaults = read_defaults(config, address) if address and not config.option.help else {}
    config.pluginmanager.register(Plugin(config, address, defaults), "bursar-spans")
    if not hasattr(config, "workerinput"):
        config.pluginmanager.register(Summary(config, address, defaults), "bursar-summary")
