"""Each test_stuck_* passes a budget at the line marked with its name, and the rest are clean."""

import asyncio
import ctypes
import os
import signal
import subprocess
import threading
import time
import unittest

import pytest

pytestmark = pytest.mark.bursar(stall="100ms")
spins = pytest.mark.bursar(cpu="50ms", stall=None)
hurried = pytest.mark.bursar(grace="1s")
torn_down = []


@pytest.fixture
def tidy():
    yield
    torn_down.append(True)


@pytest.fixture
def stuck_setup():
    time.sleep(1000)  # setup


@pytest.fixture
def stuck_teardown():
    yield
    time.sleep(1000)  # teardown


@pytest.fixture(scope="session")
def slow_to_start():
    end = time.thread_time() + 0.1
    while time.thread_time() < end:
        pass
    time.sleep(0.2)


@spins
def test_stuck_loop(tidy):
    any(False for _ in iter(int, 1))  # loop


@pytest.mark.bursar(blocked="100ms", stall=None)
def test_stuck_poll():
    while True:
        time.sleep(0.05)  # poll


def test_stuck_lock():
    lock = threading.Lock()
    with lock:
        lock.acquire()  # lock


def test_stuck_thread():
    """Python would wait for this thread at its exit."""
    thread = threading.Thread(target=threading.Event().wait)
    thread.start()
    thread.join()  # thread


@spins
def test_stuck_spinner():
    def spin():
        while True:
            pass

    thread = threading.Thread(target=spin, name="spinner")
    thread.start()
    thread.join()  # spinner


def test_stuck_child():
    subprocess.run("sleep 1000; :", shell=True, capture_output=True)  # child


def test_stuck_system():
    os.system("sleep 1000; :")  # system


def test_stuck_c_sleep():
    ctypes.CDLL(None).pause()  # c_sleep


def test_stuck_alarm():
    """SIGALRM is the test's own."""
    rang = threading.Event()
    signal.signal(signal.SIGALRM, lambda *_: rang.set())
    signal.raise_signal(signal.SIGALRM)
    assert rang.is_set()
    signal.signal(signal.SIGALRM, signal.SIG_IGN)
    time.sleep(1000)  # alarm


def test_stuck_swallowed_once():
    try:
        time.sleep(1000)  # swallowed_once
    except BaseException:
        pass


def swallow():
    while True:
        try:
            time.sleep(1000)  # swallowed_always
        except BaseException:
            pass


@hurried
def test_stuck_swallowed_always():
    while True:
        try:
            swallow()
        except BaseException:
            continue


def test_stuck_coroutine():
    async def main():
        await asyncio.Event().wait()  # coroutine

    asyncio.run(main())


def test_stuck_setup(tidy, stuck_setup):
    pass


def test_stuck_teardown(tidy, stuck_teardown):
    pass


def test_stuck_twice(tidy, stuck_teardown):
    time.sleep(1000)  # twice


class TestUnittest(unittest.TestCase):
    def test_stuck_unittest(self):
        time.sleep(1000)  # unittest


@pytest.mark.xfail
def test_expected_to_hang():
    time.sleep(1000)


@pytest.mark.bursar(cpu="80ms")
def test_wider_fixture_is_not_its_time(request):
    request.getfixturevalue("slow_to_start")


@pytest.mark.bursar(stall=None)
def test_the_suite_goes_on():
    assert len(torn_down) == 4
    for thread in threading.enumerate():
        if thread.name == "spinner":
            thread.join()
