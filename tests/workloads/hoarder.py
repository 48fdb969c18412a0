"""hoarder.py WAY: takes all that the agent in BURSAR_AGENT gives, in one of the ways below.

Prints how many it got and the refusal, and then keeps them.
"""
import itertools
import os
import resource
import signal
import socket
import sys
import time
from urllib.parse import unquote

LIFETIME = 120
NESTED = 6
kept = []


class Refused(Exception):
    pass


def ask(line, link=None):
    if not link:
        link = socket.socket(socket.AF_UNIX)
        link.connect(os.environ["BURSAR_AGENT"])
    try:
        link.sendall(line.encode() + b"\n")
    except BrokenPipeError:
        pass  # the refusal is there to be read
    reply = link.recv(1 << 16).decode()
    if not reply.startswith("ok"):
        raise Refused(unquote(reply.strip()))
    return link, reply.partition("id=")[2].strip()


def begin(fields="", link=None):
    return ask(f"begin name=held leaks=none {fields}", link)


def in_child(work):
    """Does the work in a process that then stays, since each may have only so many spans."""
    reader, writer = os.pipe()
    if not os.fork():
        try:
            work()
        except Refused as refusal:
            os.write(writer, str(refusal).encode())
        os.close(writer)
        time.sleep(LIFETIME)
        os._exit(0)
    os.close(writer)
    refusal = os.read(reader, 1000)
    os.close(reader)
    if refusal:
        raise Refused(refusal.decode())


def connections():
    kept.append(ask("hello"))


def out_of_order():
    """One span stays open, below the accounts of those that have ended."""
    def work():
        kept.extend(begin(f"thread={os.getpid()}")[0] for _ in range(NESTED))
        for link in kept[-NESTED:-1]:
            ask("end", link)
    in_child(work)


def overlapped():
    """One span stays open, and the nest that it overlapped keeps its accounts."""
    def work():
        nest = [begin()]
        while len(nest) < NESTED:
            nest.append(begin(f"inside={nest[-1][1]}"))
        kept.append(begin())
        for link, _ in nest:
            ask("end", link)
    in_child(work)


def stopped():
    """No span stays open, but a stopped child keeps the account of each."""
    link, _ = begin(f"thread={os.getpid()}")
    child = os.fork()
    if not child:
        os.kill(os.getpid(), signal.SIGSTOP)
        os._exit(0)
    os.waitpid(child, os.WUNTRACED)
    ask("end", link)


def records():
    """Spans that need no account, since they overlap one that stays open."""
    def work():
        kept.append(begin())
        link = None
        for _ in range(9999):
            link, _ = begin(link=link)
            ask("end", link)
    in_child(work)


def main():
    signal.alarm(LIFETIME)
    resource.setrlimit(resource.RLIMIT_NOFILE, (resource.getrlimit(resource.RLIMIT_NOFILE)[1],) * 2)
    ask("hello")
    for count in itertools.count():
        try:
            globals()[sys.argv[1]]()
        except Refused as refusal:
            print(count, refusal, flush=True)
            time.sleep(LIFETIME)


main()
