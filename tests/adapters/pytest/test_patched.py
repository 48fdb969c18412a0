"""All that a client might use is broken for the whole session. Only test_leaks_* fail."""

import gc
import os
import signal
import socket
import threading
import time

import pytest

pipe, sleep = os.pipe, time.sleep


def refuse(*arguments, **keywords):
    raise RuntimeError("patched")


@pytest.fixture(scope="module", autouse=True)
def patches():
    with pytest.MonkeyPatch.context() as patch:
        for name in ("connect", "connect_ex", "sendall", "recv", "makefile"):
            patch.setattr(socket.socket, name, refuse, raising=False)
        for module, names in [
            (socket, ["socket"]),
            (os, ["getpid", "listdir", "read", "write"]),
            (time, ["monotonic", "sleep", "clock_gettime_ns"]),
            (threading, ["get_native_id", "enumerate"]),
            (signal, ["signal", "pthread_sigmask"]),
            (gc, ["collect"]),
        ]:
            for name in names:
                patch.setattr(module, name, refuse)
        socket.setdefaulttimeout(0)
        yield
        socket.setdefaulttimeout(None)


@pytest.mark.bursar(cpu="1m")
def test_clean(bursar):
    assert bursar.counts()["fds"] >= 3


def test_leaks_pipe():
    pipe()


@pytest.mark.bursar(stall="50ms")
def test_leaks_time():
    sleep(1000)


def test_last():
    pass
