"""joined.py [leak]: 20 children that each join a thread and exit at once. Run it on one CPU."""
import os
import sys
import threading


def yield_to_joiner():
    # The joiner then takes the CPU as soon as it is woken, while this thread still exists.
    os.sched_setscheduler(0, os.SCHED_IDLE, os.sched_param(0))


for _ in range(20):
    if not os.fork():
        if sys.argv[1:]:
            threading.Thread(target=threading.Event().wait).start()
        thread = threading.Thread(target=yield_to_joiner)
        thread.start()
        thread.join()
        os._exit(0)
    os.wait()
