"""What is made at its first use, and kept by a runtime or a fixture. Only test_leaks_* fail."""

import asyncio
import multiprocessing
import os
import socket
import subprocess
import sys
import tempfile
import threading
import unittest
from concurrent.futures import ThreadPoolExecutor

import pytest

kept = []


class Lazy:
    """One resource of each kind."""

    def __init__(self):
        self.closers = []

    def use(self):
        import mmap

        pool, child = ThreadPoolExecutor(1), subprocess.Popen(["cat"], stdin=subprocess.PIPE)
        pool.submit(int).result()
        self.closers += [pool.shutdown, child.communicate, socket.socket().close]
        self.closers.append(mmap.mmap(-1, 4096).close)

    def close(self):
        for close in self.closers:
            close()


def lazy():
    value = Lazy()
    yield value
    value.close()


per_session = pytest.fixture(lazy, scope="session", name="per_session")
per_module = pytest.fixture(lazy, scope="module", name="per_module")
per_class = pytest.fixture(lazy, scope="class", name="per_class")
per_parameter = pytest.fixture(lazy, scope="module", params=[1, 2], name="per_parameter")


@pytest.fixture(scope="session")
def never_closed():
    return kept


@pytest.fixture(autouse=True)
def _a_fixture_that_sorts_first(request):
    """It releases what the test gives it, and may leak."""
    request.node.files = []
    yield
    for file in request.node.files:
        file.close()
    if request.node.name == "test_leaks_in_first_fixture":
        kept.append(os.pipe())


@pytest.fixture
def dropped():
    return tempfile.TemporaryFile()


def test_session_fixture(per_session):
    per_session.use()


def test_leaks_pipe_beside_a_fixture(per_session):
    per_session.use()
    kept.append(os.pipe())


def test_leaks_thread_beside_a_fixture(per_module):
    per_module.use()
    threading.Thread(target=threading.Event().wait, daemon=True).start()


def test_leaks_zombie_beside_a_fixture(per_module):
    os.posix_spawn("/bin/true", ["true"], {})


def test_leaks_into_a_fixture(never_closed):
    never_closed.append(socket.socket())


def test_leaks_pipe():
    kept.append(os.pipe())


def test_leaks_in_first_fixture():
    pass


def test_released_by_first_fixture(request):
    request.node.files.append(open(os.devnull))


def test_value_that_pytest_drops(dropped):
    pass


def test_fixture_on_the_fly(request):
    request.getfixturevalue("per_session").use()


def test_parametrized_fixture(per_parameter):
    per_parameter.use()


class TestClass:
    def test_first(self, per_class):
        per_class.use()

    def test_last(self, per_class):
        per_class.use()


class TestUnittest(unittest.TestCase):
    @classmethod
    def setUpClass(cls):
        cls.lazy = Lazy()
        cls.addClassCleanup(cls.lazy.close)

    def test_first(self):
        self.lazy.use()

    def test_last(self):
        pass


@pytest.mark.skipif(sys.version_info >= (3, 14), reason="asyncio makes no loop by itself")
@pytest.mark.filterwarnings("ignore::DeprecationWarning")
def test_default_loop():
    loop = asyncio.get_event_loop()
    loop.run_until_complete(loop.getaddrinfo("127.0.0.1", 80))


@pytest.mark.parametrize("method", ["spawn", "forkserver"])
def test_pool(method):
    with multiprocessing.get_context(method).Pool(1) as pool:
        assert pool.apply(abs, [-1]) == 1
