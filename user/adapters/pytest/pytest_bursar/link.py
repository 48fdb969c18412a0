"""Finds bursar's socket, and speaks docs/protocol.md.

Tests patch `socket`, `os` and `time`. So the socket is found before any of them runs, and a Link
uses only what is bound here at import.
"""

from __future__ import annotations

import contextlib
import os
from _socket import AF_UNIX, MSG_NOSIGNAL, socket
from collections.abc import Iterable
from os import fstat
from pathlib import Path
from urllib.parse import quote, unquote

Fields = list[tuple[str, object]]
Reply = dict[str, str]

RUNS_FOLDER = "/run/bursar-runs"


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
                with Link(f"{RUNS_FOLDER}/{name}", timeout=5) as link:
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
        self._socket = socket(AF_UNIX)
        self._inode = fstat(self._socket.fileno()).st_ino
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

    def __enter__(self) -> Link:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def _is_open(self) -> bool:
        """A test may close every fd, and the number then goes to another file."""
        try:
            return fstat(self._socket.fileno()).st_ino == self._inode
        except OSError:
            return False

    def _exchange(self, request: bytes) -> bytes:
        if not self._is_open():
            raise BursarError("the test has closed the plugin's connection to bursar")
        try:
            self._socket.sendall(request, MSG_NOSIGNAL)
        except BrokenPipeError:
            pass  # A server that turned us away has left its reason to be read.
        parts = [b""]
        while not parts[-1].endswith(b"\n"):
            parts.append(self._socket.recv(1 << 16))
            if not parts[-1]:
                raise BursarError("bursar closed the connection")
        return b"".join(parts)

    def call(self, verb: str, fields: Iterable[tuple[str, object]] = ()) -> Reply:
        words = [verb]
        for key, value in fields:
            if isinstance(value, bytes):
                text = quote(value)
            else:
                text = quote(str(value), errors="backslashreplace")
            words.append(key if value is True else f"{key}={text}")
        try:
            status, *pairs = self._exchange(" ".join(words).encode() + b"\n").decode().split()
        except OSError as error:
            raise BursarError(f"the connection to bursar is lost: {error}") from None
        reply = {key: unquote(value) for key, _, value in (p.partition("=") for p in pairs)}
        if status != "ok":
            raise BursarError(reply["message"])
        return reply

    def close(self) -> None:
        if self._is_open():
            self._socket.close()
        else:
            self._socket.detach()
