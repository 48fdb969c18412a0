"""workers.py METHOD [leak]: all that multiprocessing offers, by one start method."""
import concurrent.futures
import multiprocessing
import os
import sys
from multiprocessing import shared_memory


def work(queue, value, leak):
    value.value = 2
    queue.put(1)
    if leak:
        os.open(os.devnull, os.O_RDONLY)
        reading, writing = os.pipe()
        os.dup(reading)
        os.close(reading)
        os.close(writing)


if __name__ == "__main__":
    context = multiprocessing.get_context(sys.argv[1])
    with concurrent.futures.ProcessPoolExecutor(1, mp_context=context) as pool:
        list(pool.map(abs, range(4)))
    queue, value = context.Queue(), context.Value("i")
    worker = context.Process(target=work, args=(queue, value, sys.argv[2:]))
    worker.start()
    queue.get()
    worker.join()
    with context.Manager() as manager:
        manager.dict()[1] = 2
    memory = shared_memory.SharedMemory(create=True, size=10)
    memory.close()
    memory.unlink()
