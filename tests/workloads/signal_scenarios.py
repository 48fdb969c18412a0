"""signal_scenarios.py SIGNAL_LOG FIRST_SEED COUNT WRAPPER...

Plays seeded scenarios of signals and keys at signal_log, once bare and once under the wrapper, and
compares who got what and what the job's parent saw. Each play is a session of its own.
"""

import contextlib
import ctypes
import fcntl
import glob
import json
import os
import random
import signal
import struct
import sys
import termios
import time
import traceback
from collections.abc import Callable
from signal import SIGCONT, SIGHUP, SIGINT, SIGKILL, SIGQUIT, SIGSTOP, SIGTERM, SIGTSTP

Step = tuple[str, int]

# A job of an interactive shell; the leader of a session, as under `ssh -t`; a CI step.
SETTINGS = ["shell", "leader", "no terminal"]
KEYS = {SIGINT: b"\x03", SIGQUIT: b"\x1c", SIGTSTP: b"\x1a"}
HANDLED = [1, 2, 3, 6, 10, 12, 13, 14, 15, 28, signal.SIGRTMIN + 1]
TIMEOUT = 60
PR_SET_CHILD_SUBREAPER = 36


def make_steps(rng: random.Random, setting: str, own_group: bool, is_span: bool) -> list[Step]:
    def any_signal() -> Step:
        ways = [(how, rng.choice(HANDLED)) for how in ("pid", "pid", "group", "group", "queue")]
        if setting != "no terminal":
            ways += [("key", rng.choice([SIGINT, SIGQUIT])), ("resize", rng.randrange(30, 9999))]
        return rng.choice(ways)

    stops: list[Step] = [("pid", SIGTSTP), ("group", SIGTSTP), ("raise", SIGTSTP)]
    resumes: list[Step] = [("group", SIGCONT), ("pid", SIGCONT)]
    ends: list[Step] = [(how, n) for how in ("pid", "group") for n in (SIGHUP, SIGINT, SIGTERM)]
    ends += [("exit", 3), ("raise", SIGINT), ("pid", signal.SIGUSR1)]
    ends += [("hang up", SIGHUP) if setting == "leader" else ("pid", SIGKILL)]
    if setting != "no terminal":
        stops += [("key", SIGTSTP)] * 2
        ends += [("key", SIGINT), ("key", SIGQUIT)]
    if setting == "shell":
        stops += [("raise", SIGSTOP)] + [("group", SIGSTOP)] * (not own_group)
        resumes += [("command", SIGCONT)] * (not is_span)

    steps = []
    for _ in range(3):
        # A wrapper that is stopped can pass nothing on to a command that has left its group.
        meanwhile = ("pid", rng.choice(HANDLED)) if own_group else any_signal()
        steps += [any_signal(), any_signal(), rng.choice(stops), meanwhile, rng.choice(resumes)]
    how, number = rng.choice(ends)
    reset = [("default", number)] * (how != "exit" and number != SIGKILL)
    return steps + [("group", SIGCONT)] + reset + [(how, number)]


def read(path: str) -> str:
    try:
        with open(path, errors="replace") as file:
            return file.read()
    except OSError:
        return ""


def stat_fields(pid: object) -> list[str]:
    return read(f"/proc/{pid}/stat").rpartition(")")[2].split() or ["X", "0"]


def descendants() -> list[int]:
    parents = {int(pid): int(stat_fields(pid)[1]) for pid in os.listdir("/proc") if pid.isdigit()}
    found = [os.getpid()]
    for pid in found:
        found += [child for child, parent in parents.items() if parent == pid]
    return found[1:]


def activity(pids: list[int]) -> list[str] | None:
    """Each thread's count of switches, or None if one has more to do."""
    counts = []
    for task in (task for pid in pids for task in glob.glob(f"/proc/{pid}/task/*")):
        status = read(task + "/status")
        if "\nState:\tR" in status or "\nState:\tD" in status:
            return None
        if "sigtimedwait" in read(task + "/wchan"):
            return None
        counts.append(status.partition("voluntary_ctxt")[2])
    return counts


class Play:
    """This process is the job's parent, and holds the other end of its terminal."""

    def __init__(self, argv: list[str], setting: str, own_group: bool, nohup: bool) -> None:
        os.setsid()
        ctypes.CDLL(None).prctl(PR_SET_CHILD_SUBREAPER, 1, 0, 0, 0)
        signal.signal(SIGHUP, signal.SIG_IGN)
        self.setting, self.state = setting, "running"
        self.master, terminal = os.openpty()
        self.log, log = os.pipe()
        orders, self.orders = os.pipe()
        if setting == "shell":
            fcntl.ioctl(terminal, termios.TIOCSCTTY, 0)
        self.job = os.fork()
        if not self.job:
            self.become_job(terminal, nohup)
            os.set_inheritable(log, True)
            os.set_inheritable(orders, True)
            os.execvp(argv[0], argv + [str(log), str(orders)] + ["own-group"] * own_group)
        os.close(log)
        self.command = int(os.read(self.log, 100).split()[0])
        os.set_blocking(self.log, False)
        self.pids = descendants()

    def become_job(self, terminal: int, nohup: bool) -> None:
        if self.setting == "shell":
            os.setpgid(0, 0)
            signal.signal(signal.SIGTTOU, signal.SIG_IGN)
            os.tcsetpgrp(terminal, os.getpid())
        else:
            os.setsid()
        if self.setting == "leader":
            fcntl.ioctl(terminal, termios.TIOCSCTTY, 0)
        os.dup2(terminal, 0)
        for number in signal.valid_signals() - {SIGKILL, SIGSTOP}:
            signal.signal(number, signal.SIG_IGN if nohup and number == SIGHUP else signal.SIG_DFL)

    def press(self, key: bytes) -> None:
        """The terminal echoes the key once it has sent the signal."""
        os.write(self.master, key)
        while b"^" not in os.read(self.master, 100):
            pass

    def act(self, how: str, number: int) -> None:
        actions: dict[str, Callable[[], object]] = {
            "pid": lambda: os.kill(self.job, number),
            "group": lambda: os.killpg(self.job, number),
            "command": lambda: os.kill(self.command, number),
            "queue": lambda: ctypes.CDLL(None).sigqueue(self.job, number, ctypes.c_long(7)),
            "key": lambda: self.press(KEYS[signal.Signals(number)]),
            "resize": lambda: fcntl.ioctl(
                self.master, termios.TIOCSWINSZ, struct.pack("4H", 24, number, 0, 0)
            ),
            "hang up": lambda: os.close(self.master),
            "raise": lambda: os.write(self.orders, bytes([ord("r"), number])),
            "default": lambda: os.write(self.orders, bytes([ord("d"), number])),
            "exit": lambda: os.write(self.orders, bytes([ord("x"), number])),
        }
        actions[how]()

    def settle(self) -> None:
        before = None
        while (now := activity(self.pids)) is None or now != before:
            before = now
            time.sleep(0.004)

    def observe(self) -> str:
        self.settle()
        state = stat_fields(self.command)[0]
        alive = state not in "XZ"
        flags = os.WNOHANG | os.WUNTRACED | os.WCONTINUED if alive else 0
        if state == "T" and self.setting == "shell" and self.state == "running":
            flags = os.WUNTRACED
        pid, status = os.waitpid(self.job, flags)
        if pid and os.WIFCONTINUED(status):
            self.state = "running"
        elif pid and os.WIFSTOPPED(status):
            self.state = f"stopped by {os.WSTOPSIG(status)}"
        elif pid:
            self.state = f"ended with {os.waitstatus_to_exitcode(status)}"
            self.settle()
        got = b""
        with contextlib.suppress(BlockingIOError):
            got = os.read(self.log, 4096)
        return f"{self.state}, alive: {alive}, signals: {sorted(got.decode().split())}"


def give_up(number: int, frame: object) -> None:
    raise TimeoutError


def start_play(seed: int, argv: list[str], is_span: bool) -> tuple[int, int]:
    result, out = os.pipe()
    if pid := os.fork():
        os.close(out)
        return pid, result
    rng = random.Random(seed)
    setting = SETTINGS[seed % 4 % 3]
    own_group = setting == "shell" and rng.random() < 0.3
    trace = [f"{setting}, own group: {own_group}"]
    signal.signal(signal.SIGALRM, give_up)
    signal.alarm(TIMEOUT)
    try:
        play = Play(argv, setting, own_group, nohup=rng.random() < 0.3)
        play.settle()
        for how, number in make_steps(rng, setting, own_group, is_span):
            play.act(how, number)
            trace.append(f"{how} {int(number)}: {play.observe()}")
    except Exception:
        trace.append(traceback.format_exc())
    for left in descendants():
        with contextlib.suppress(OSError):
            os.kill(left, SIGKILL)
    os.write(out, json.dumps(trace).encode())
    os._exit(0)


def trace_of(pid: int, result: int) -> list[str]:
    with open(result) as file:
        trace: list[str] = json.load(file)
    os.waitpid(pid, 0)
    return trace


def main() -> int:
    subject, first, count, *wrapper = sys.argv[1:]
    seeds = range(int(first), int(first) + int(count))
    same = 0
    for batch in (seeds[at:][:4] for at in range(0, len(seeds), 4)):
        plays = {
            seed: [start_play(seed, head + [subject], "span" in wrapper) for head in ([], wrapper)]
            for seed in batch
        }
        for seed, pair in plays.items():
            bare, wrapped = (trace_of(*play) for play in pair)
            if bare == wrapped and "ended with" in bare[-1]:
                same += 1
                continue
            print(f"seed {seed}:")
            for one, other in zip(bare, wrapped):
                print(f"  {one}" if one == other else f"- {one}\n+ {other}")
    print(f"{same} of {count} the same")
    return same != len(seeds)


if __name__ == "__main__":
    sys.exit(main())
