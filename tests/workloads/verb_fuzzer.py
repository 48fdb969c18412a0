"""verb_fuzzer.py SEED WORKERS [NAME]: sends seeded sequences of the socket's verbs.

It talks to BURSAR_SOCKET, or else to BURSAR_AGENT. Each worker is a process with a few connections,
threads and children. It sends sound and unsound requests, hangs up at any point, leaks fds, and now
and then calls itself NAME, for a watch to match. Each request must get one well-formed reply that
fits the state of its connection. Prints the id of each span that began, and each verb's first `ok`.
"""
import array
import os
import random
import re
import signal
import socket
import sys
import threading

STEPS = 150
PATIENCE = int(os.environ.get("PATIENCE", 30))
ADDRESS = os.environ.get("BURSAR_SOCKET") or os.environ["BURSAR_AGENT"]
IS_AGENT = ADDRESS.startswith(os.environ["BURSAR_AGENT"])
REPLY = re.compile(rb"(ok|error message=[^ ]+)( [a-z_-]+(=[^ ]*)?)*\n")
VERDICTS = {"ok", "leak", "over_budget", "failed", "deferred", "incomplete"}

OPTIONS = ["on-leak=warn", "known=1",
           "leaks", "leaks=none", "leaks=fds", "leaks=all", "cpu=1ms", "cpu=1h", "blocked=1ms",
           "stall=1ms", "wall=2ms", "deadline=1h", "scale=2", "grace=1ms", "max-procs=1",
           "ignore=path%3D/dev/null", "leaks-in=python*"]
FIELDS = {
    "begin": OPTIONS + ["window=1s", "retries", "gauge=g:0", "gauge=h:5:1", "max-growth=4K"],
    "run": OPTIONS + ["max-fds=3", "max-rss=4K", "release=python*", "leftovers=kill", "track=cpu",
                      "line=a%20b", "program=a"],
    "end": ["status=0", "status=1", "skipped", "report", "gauge=g:0", "gauge=g:1", "gauge=h:9"],
    "validate": OPTIONS,
    "reopen": ["settled"],
    "known": ["text=*%20python%20|%20device%20null%0A", "text=1%20a", "more", "name=k"],
    "tally": ["known=1", "known=9"],
    "soak": ["iterations=3", "iterations=50", "warmup=1", "tolerance=fds%3D1"],
    "sample": ["gauge=g:1", "gauge=h:2", "failed"],
    "resident": ["pattern=python", "pattern=nothing-like-it"],
    "tell": ["interrupted=15", "interrupted=0", "unguarded"],
}
UNSOUND = ["thread=0", "thread=-1", "child=x", "inside=99999999999999999999", "status=256", "name",
           "gauge", "gauge=:", "gauge=g:1:-1", "cpu=", "leaks=what", "user=root", "=", "%", "%00",
           "name=%ff%fe", "name=" + "%e2%82%ac" * 2000, "iterations=-1", "pattern", "x " * 300]
VERBS = ["begin"] * 8 + ["end"] * 7 + ["pause", "resume", "sample", "reopen"] * 2 + [
    "stop", "validate", "hello", "counts", "resident", "known", "tally",
    "soak", "terms", "run", "tell", "await", "nothing"]


class Link:
    def __init__(self):
        self.socket = socket.socket(socket.AF_UNIX)
        self.socket.connect(re.sub("^@", "\0", ADDRESS))
        self.socket.settimeout(PATIENCE)
        self.replies = self.socket.makefile("rb")
        self.span = self.job = self.soak = False
        self.history = []

    def close(self):
        self.replies.close()
        self.socket.close()


class Worker:
    def __init__(self, seed, may_die):
        self.random = random.Random(seed)
        self.may_die = may_die
        self.links = [None] * 6
        self.ids, self.children, self.strays, self.passed = [0], [], [], set()
        self.deferred = []
        self.left_job = False
        self.lifeline = os.pipe()
        self.threads = [os.getpid()]
        for _ in range(2):
            thread = threading.Thread(target=threading.Event().wait, daemon=True)
            thread.start()
            self.threads.append(thread.native_id)

    def one_in(self, count):
        return not self.random.randrange(count)

    def child(self):
        if self.children and self.one_in(3):
            return self.random.choice(self.children)
        child = os.fork()
        if not child:
            os.close(self.lifeline[1])
            os._exit(len(os.read(self.lifeline[0], 1)))
        self.children.append(child)
        return child

    def request(self, verb):
        known = FIELDS.get(verb, [])
        words = [verb] + self.random.sample(known, self.random.randint(0, min(len(known), 2)))
        if verb in ("begin", "soak"):
            words.append("name=fuzzed")
        if verb in ("begin", "run"):
            words.append(self.random.choice(["settle=0", "settle=1ms"]))
            words += [] if self.may_die and self.one_in(4) else ["enforce=report"]
        if verb == "begin":
            reach = self.random.randrange(5)
            words += ([f"thread={self.random.choice(self.threads)}"] if reach == 0 else
                      [f"child={self.child()}"] if reach == 1 else
                      [f"inside={self.random.choice(self.ids[-2:])}"] if reach == 2 else [])
            if self.may_die and self.one_in(3):
                words.append(f"interrupt={signal.SIGWINCH:d}")
        if verb in ("pause", "stop") and self.one_in(2):
            words.append(f"thread={self.random.choice(self.threads)}")
        if verb == "end" and self.one_in(2):
            self.strays.append(os.open("/dev/null", os.O_RDONLY))
            words = ["end", "defer"]
        if verb == "reopen":
            words.append(f"id={self.random.choice(self.deferred or self.ids)}")
        if self.one_in(10):
            words.append(self.random.choice(UNSOUND))
        return " ".join(words)

    def send(self, link, line):
        """Only ever names the worker's own children."""
        fds = [os.pidfd_open(self.child())] if line.startswith("run") else []
        data = line.encode() + b"\n"
        link.history.append(line[:200])
        cut = self.random.randrange(1, len(data)) if self.one_in(8) else len(data)
        try:
            link.socket.sendmsg([data[:cut]], [(socket.SOL_SOCKET, socket.SCM_RIGHTS,
                                                array.array("i", fds))] if fds else [])
            link.socket.sendall(data[cut:])
        except (BrokenPipeError, ConnectionResetError):
            pass  # reading finds that out
        for fd in fds:
            os.close(fd)

    def check(self, link, verb, reply):
        assert REPLY.fullmatch(reply), "a malformed reply"
        ok = reply.startswith(b"ok")
        fields = dict(word.partition("=")[::2] for word in reply.decode().split()[1:])
        allowed = {"begin": not link.span, "end": link.span, "pause": link.span,
                   "resume": link.span, "soak": not link.soak, "sample": link.soak is not False,
                   "run": IS_AGENT and not link.job, "tell": False, "await": link.job,
                   "stop": link.span, "reopen": not link.span, "terms": IS_AGENT, "nothing": False}
        assert not ok or allowed.get(verb, True), "it should have been refused"
        assert fields.get("verdict", "ok") in VERDICTS, "an unknown verdict"
        if ok and verb not in self.passed:
            self.passed.add(verb)
            os.write(1, f'"{verb}"\n'.encode())
        if ok and verb == "begin":
            self.ids.append(int(fields["id"]))
            os.write(1, f'{fields["id"]}\n'.encode())
        if ok and verb == "reopen" and self.one_in(2):
            self.deferred.clear()
        if "reopen" in fields:
            self.deferred.append(fields["reopen"])
        if ok and verb in ("begin", "end", "reopen"):
            link.span = "verdict" not in fields
        if ok and verb in ("soak", "sample"):
            link.soak = "verdict" not in fields
        elif verb == "sample" and link.soak:
            link.soak = None  # some errors end the loop
        link.job |= ok and verb == "run"

    def converse(self, link):
        """Returns whether to keep the connection."""
        verb = self.random.choice(VERBS + ["tell", "await"] * 5 * link.job
                                  + ["reopen"] * 10 * bool(self.deferred))
        line = self.request(verb)
        self.left_job |= verb == "terms"
        if link.job and verb in ("tell", "await"):
            # A job's `tell` has no reply, and `await` has one only when the job ends.
            line = line if verb == "tell" and line.split(" ")[-1] in FIELDS["tell"] else verb
            self.send(link, line)
            if verb == "tell":
                return True
            if self.one_in(4):
                return False
            self.send(link, f"tell status={self.random.randrange(2)}")
        else:
            self.send(link, line)
        if self.one_in(15):
            return False
        try:
            reply = link.replies.readline()
        except ConnectionResetError:
            reply = b""
        # `terms` can take this process out of its job, whose end then closes its spans.
        if not reply and IS_AGENT and self.left_job:
            return False
        link.history.append(f"  {reply[:200]!r}")
        self.check(link, verb, reply)
        return not self.one_in(15)

    def change_something(self):
        choice = self.random.randrange(30)
        if choice < 2:
            self.strays.append(os.open("/dev/null", os.O_RDONLY))
        elif choice < 4 and self.strays:
            os.close(self.strays.pop())
        elif choice < 7 and self.children:
            child = self.children.pop(self.random.randrange(len(self.children)))
            os.kill(child, signal.SIGKILL)
            if choice > 4:
                os.waitpid(child, 0)
        elif choice == 7 and len(sys.argv) > 3:
            with open("/proc/self/comm", "w") as name:
                name.write(sys.argv[3])

    def run(self):
        for _ in range(STEPS):
            at = self.random.randrange(len(self.links))
            self.links[at] = self.links[at] or Link()
            try:
                if not self.converse(self.links[at]):
                    self.links[at] = self.links[at].close()
            except (AssertionError, TimeoutError) as fault:
                sys.exit("\n".join([f"{fault}, after:"] + self.links[at].history))
            self.change_something()


def main():
    for number in range(int(sys.argv[2])):
        seed, may_die = f"{sys.argv[1]}.{number}", number % 4 == 3
        worker = os.fork()
        if not worker:
            return Worker(seed, may_die).run()
        status = os.waitstatus_to_exitcode(os.waitpid(worker, 0)[1])
        if status and not (may_die and -status in (signal.SIGKILL, signal.SIGTERM)):
            sys.exit(f"worker {seed} ended with status {status}")


main()
