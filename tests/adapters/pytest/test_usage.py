"""Tests of a known weight, for tests/e2e/span_usage.bats."""
import mmap
import os
import subprocess
import threading
import time

MIB = 1 << 20
kept = []


def resident(mib):
    memory = mmap.mmap(-1, mib * MIB, flags=mmap.MAP_PRIVATE)
    for page in range(0, mib * MIB, mmap.PAGESIZE):
        memory[page] = 1
    return memory


def test_brief_peak():
    resident(40).close()


def test_lower_peak():
    with resident(20):
        time.sleep(0.001)


def test_nothing():
    pass


def test_retains():
    kept.append(resident(10))


def test_releases():
    kept.pop().close()


def test_fds():
    for count in 7, 2:
        for fd in [os.open("/", os.O_RDONLY) for _ in range(count)]:
            os.close(fd)


def test_fewer_fds():
    os.close(os.open("/", os.O_RDONLY))


def test_threads():
    barrier = threading.Barrier(3)
    threads = [threading.Thread(target=barrier.wait) for _ in range(3)]
    for thread in threads:
        thread.start()
    for thread in threads:
        thread.join()


def test_small_child():
    subprocess.run(["true"], check=True)


def test_processes():
    for _ in range(2):
        subprocess.run([os.environ["ACT"], "allocate", "100", "crowd", "2"], check=True)
