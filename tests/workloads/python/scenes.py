"""scenes.py NAME: small programs. Tests find a line by the comment at its end."""
import ctypes
import os
import sys
import threading
import time


def leak():
    return os.open("/etc/passwd", os.O_RDONLY)  # leak


def lines():
    for _ in range(200):
        leak()  # first
    for _ in range(100):
        os.open("/etc/passwd", os.O_RDONLY)  # second


def reused():
    """Each code object is freed, and the next gets its address and differs only in its lines."""
    for blank in range(1, 60):
        exec(compile("pass" + "\n" * blank + "leak()", "<made>", "exec"))


def churn():
    """Enough code objects to make bursar forget some, of which one is then used again."""
    again = compile("\n\nfd = leak()", "<again>", "exec")
    exec(again, globals())
    os.close(globals()["fd"])
    exec(compile("\nleak()", "<early>", "exec"))
    for number in range(20000):
        exec(compile("os.close(leak())", f"<{number}>", "exec"))
    time.sleep(0.3)
    exec(again, globals())


def forked():
    if not os.fork():
        leak()  # in the child
        os._exit(0)
    os.wait()


def callback():
    @ctypes.CFUNCTYPE(ctypes.c_int, ctypes.c_void_p, ctypes.c_void_p)
    def compare(a, b):
        return leak()

    ctypes.CDLL(None).qsort(ctypes.create_string_buffer(2), 2, 1, compare)


def take(first, second, both):
    with first:
        both.wait()
        second.acquire()  # deadlock


def deadlock():
    a, b, both = threading.Lock(), threading.Lock(), threading.Barrier(2)
    left = threading.Thread(target=take, args=(a, b, both), name="left")
    right = threading.Thread(target=take, args=(b, a, both))
    right.name = "rïght 函"
    vars(right)  # from 3.11 this moves the attributes into a dict
    left.start()
    right.start()
    with open("pid", "w") as file:
        print(os.getpid(), file=file)
    left.join()  # join


def loop():
    while True: pass  # noqa: E701 # loop


def fault():
    ctypes.string_at(8)  # fault


globals()[sys.argv[1]]()
