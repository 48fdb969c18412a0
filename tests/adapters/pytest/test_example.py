"""Tests with known outcomes, for tests/e2e/adapters.bats. Those named test_leaks_* should fail."""

import os
import socket
import subprocess
import threading
import time

import pytest

pytestmark = pytest.mark.bursar(settle="100ms")
kept = []


def spin(seconds):
    end = time.thread_time() + seconds
    while time.thread_time() < end:
        pass


@pytest.fixture(scope="session")
def shared():
    with open(os.devnull) as file:
        yield file


@pytest.fixture(scope="session")
def shared_on_the_fly():
    with open(os.devnull) as file:
        yield file


@pytest.fixture
def own():
    with open(os.devnull) as file:
        yield file


def test_first_use_of_the_runtime(shared, own, tmp_path, capfd, request):
    import asyncio

    asyncio.run(asyncio.to_thread(subprocess.run, ["true"]))
    request.getfixturevalue("shared_on_the_fly")
    (tmp_path / "file").write_text("text")


def test_leaks_listener():
    kept.append(socket.create_server(("127.0.0.1", 0)))


def test_leaks_thread():
    threading.Thread(target=time.sleep, args=[100], daemon=True).start()


@pytest.mark.bursar(gauges={"kept": lambda: len(kept)})
def test_leaks_gauge():
    kept.append(None)


@pytest.mark.bursar(cpu="10ms", enforce="report")
def test_leaks_cpu():
    spin(0.05)


def test_clean_after_leaks(bursar):
    before = bursar.counts()["fds"]
    cycle = [socket.socket()]
    cycle.append(cycle)
    assert bursar.counts()["fds"] == before + 1


@pytest.mark.bursar(ignore=["path=/dev/zero"], window="5s", retries=True)
def test_excused():
    kept.append(open("/dev/zero"))


def test_skipped():
    kept.append(open(os.devnull))
    pytest.skip()


@pytest.mark.bursar(settle="500ms")
def test_starved_teardown():
    listener = socket.create_server(("127.0.0.1", 0))
    threading.Thread(target=lambda: (spin(0.15), listener.close())).start()


@pytest.mark.bursar(leaks=["fds", "threads"], settle=0)
def test_leaks_first_of_two_kinds():
    kept.append(open(os.devnull))


@pytest.mark.bursar(leaks=False, settle=None)
def test_unchecked():
    kept.append(open(os.devnull))


@pytest.mark.parametrize("document", ["long" * 20000])
def test_long_name(document):
    pass
