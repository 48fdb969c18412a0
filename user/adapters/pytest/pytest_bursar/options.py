"""A span's options: the ini file's, then the command line's, then those of markers."""

from __future__ import annotations

from pathlib import Path
from typing import Any

import pytest

from .link import BursarError, Fields, Link

Options = dict[str, Any]

BUDGETS = ("cpu", "blocked", "stall", "wall", "deadline", "max-procs", "max-growth", "max-write")
KNOWN_PART_BYTES = 16000  # fits in a request even if every byte is percent-encoded

# Each is --bursar-NAME on the command line, and bursar_NAME in the ini file.
TABLE = {
    "leaks": ("KINDS", "which of fds,threads,procs,maps to check, or none"),
    "on-leak": ("fail|warn", "what a leak does to its test"),
    "known": ("FILE", "pass the leaks in this file, which `bursar known` writes"),
    "ignore": ("RULE", "excuse the leaks that match; may be repeated"),
    "settle": ("DUR", "how long a test's teardown may lag behind it"),
    "cpu": ("DUR", "each test's budget of CPU time"),
    "blocked": ("DUR", "each test's budget of sleep, added up"),
    "stall": ("DUR", "each test's budget for one stretch of sleep without progress"),
    "wall": ("DUR", "each test's budget of wall time, which a busy machine can trip"),
    "max-procs": ("N", "how many processes each test may have at once"),
    "max-growth": ("SIZE", "how much each test may grow the resident memory"),
    "max-write": ("SIZE", "how much each test may write to storage"),
    "enforce": ("interrupt|report|kill", "what happens to a test as it passes a budget"),
    "grace": ("DUR", "kill the process if a test has not ended this long after an interrupt"),
}


def ini_name(name: str) -> str:
    return "bursar_" + name.replace("-", "_")


def add_options(parser: pytest.Parser) -> None:
    group = parser.getgroup("bursar", "leak checks and budgets under `bursar run`")
    for name, (metavar, text) in TABLE.items():
        action = "append" if name == "ignore" else "store"
        group.addoption(f"--bursar-{name}", metavar=metavar, help=text, action=action)
        if name == "ignore":
            parser.addini(ini_name(name), "excuse the leaks that match; a rule a line", "linelist")
        else:
            parser.addini(ini_name(name), text, "args" if name == "leaks" else "string")


def option_fields(key: str, value: object) -> Fields:
    """None, or False for anything but `leaks`, leaves the option at its default."""
    values = list(value) if isinstance(value, (list, tuple, set, frozenset)) else [value]
    if key == "leaks" and value is not None and value is not True:
        return [(key, ",".join(map(str, values)) if value else "none")]
    return [(key, one) for one in values if one is not None and one is not False]


def send_known(link: Link, path: Path) -> str:
    """bursar opens no file for a client. Returns the id by which spans name this one."""
    text = path.read_bytes()
    while len(text) > KNOWN_PART_BYTES:
        link.call("known", [("text", text[:KNOWN_PART_BYTES]), ("more", True)])
        text = text[KNOWN_PART_BYTES:]
    return link.call("known", [("text", text), ("name", path)])["id"]


def read_option(config: pytest.Config, name: str, link: Link) -> Any:
    given, in_file = config.getoption(ini_name(name)), config.getini(ini_name(name))
    value = in_file if given is None else given
    if name == "ignore":
        value = in_file + (given or [])
    elif name == "leaks" and given is None:
        value = ",".join(in_file).replace(",,", ",")
    if not value or (value == "none" and name in BUDGETS):
        return None
    if name == "known":
        folder = config.inipath.parent if config.inipath and not given else None
        return send_known(link, (folder or config.invocation_params.dir) / value)
    if name == "enforce" and value not in TABLE[name][0].split("|"):
        raise BursarError(f"'{value}' is not one of {TABLE[name][0]}")
    if name != "enforce":
        link.call("validate", option_fields(name, value))
    return value


def read_defaults(config: pytest.Config, address: str) -> Options:
    """A bad value stops pytest once, and does not fail each test."""
    defaults: Options = {}
    for name in TABLE:
        try:
            if config.getoption(ini_name(name)) is not None or config.getini(ini_name(name)):
                with Link(address) as link:
                    defaults[name] = read_option(config, name, link)
        except (BursarError, OSError, TypeError) as error:
            raise pytest.UsageError(f"--bursar-{name} or {ini_name(name)}: {error}") from None
    return defaults


def options_of(item: pytest.Item, defaults: Options) -> Options:
    """The closest marker wins, but its `ignore` adds to the configuration's."""
    marked: Options = {}
    for marker in reversed(list(item.iter_markers("bursar"))):
        if marker.args:
            raise BursarError('the marker takes keywords only, as in bursar(cpu="2s")')
        marked.update((key.replace("_", "-"), value) for key, value in marker.kwargs.items())
    rules = [rule for of in (defaults, marked) for _, rule in option_fields("", of.get("ignore"))]
    return {**defaults, **marked, "ignore": rules}


def has_budget(options: Options) -> bool:
    return any(options.get(name) for name in BUDGETS)
