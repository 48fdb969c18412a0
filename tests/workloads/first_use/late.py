"""As late.js."""
import multiprocessing
import os

if __name__ == "__main__":
    print("ready", flush=True)
    input()
    worker = multiprocessing.get_context("forkserver").Process(target=int)
    worker.start()
    worker.join()
    worker.close()
    print("done", flush=True)
    input()
    os.pipe()
    print("done", flush=True)
    input()
