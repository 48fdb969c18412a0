import java.io.IOException;
import java.net.InetAddress;
import java.net.ServerSocket;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.concurrent.CountDownLatch;
import java.util.concurrent.TimeUnit;
import java.util.concurrent.locks.Lock;
import java.util.concurrent.locks.LockSupport;
import java.util.concurrent.locks.ReentrantLock;

/** Stuck hang|loop|crowd|busy: gets stuck in that way, and writes its PID to the file "ready". */
public class Stuck {
    interface Task {
        void run() throws Exception;
    }

    static volatile boolean stop;
    static long sum;
    static byte[] scratch = new byte[1000];

    static Thread start(String name, Task task) {
        Thread thread = new Thread(name) {
            String name = "a field that hides the thread's own";

            @Override
            public void run() {
                try {
                    task.run();
                } catch (Exception error) {
                    throw new IllegalStateException(error);
                }
            }
        };
        thread.start();
        return thread;
    }

    static void meet(CountDownLatch all) throws InterruptedException {
        all.countDown();
        all.await();
    }

    static void monitors(Object first, Object second, CountDownLatch all) throws Exception {
        synchronized (first) {
            meet(all);
            synchronized (second) {
                sum++;
            }
        }
    }

    static void monitorThenLock(Object monitor, Lock lock, CountDownLatch all) throws Exception {
        synchronized (monitor) {
            meet(all);
            lock.lock();
        }
    }

    static void lockThen(Lock lock, CountDownLatch all, Task next) throws Exception {
        lock.lock();
        meet(all);
        next.run();
    }

    static void inner(boolean block) throws InterruptedException {
        if (block)
            Thread.sleep(1_000_000);
    }

    static void outer(boolean block) throws InterruptedException {
        inner(block);
    }

    static int recurse(int depth) throws InterruptedException {
        outer(depth == 0);
        return recurse(depth - 1) + 1;
    }

    /** Its class is loaded late, which deoptimises frames that are on a stack. */
    static class Shape {
        void pause(boolean block) throws InterruptedException {
            outer(block);
        }
    }

    static class Square extends Shape {
        @Override
        void pause(boolean block) {}
    }

    static void draw(Shape shape, boolean block) throws InterruptedException {
        shape.pause(block);
    }

    static class Initialiser {
        static {
            try (ServerSocket server = new ServerSocket(0, 1, InetAddress.getLoopbackAddress())) {
                server.accept();
            } catch (IOException error) {
                throw new IllegalStateException(error);
            }
        }
    }

    static void await(Thread thread, String pattern) throws InterruptedException {
        for (;; Thread.sleep(10)) {
            StackTraceElement[] stack = thread.getStackTrace();
            if (stack.length > 0 && stack[0].getMethodName().matches(pattern + ".*"))
                return;
        }
    }

    static void hang() throws Exception {
        Object a = new Object(), b = new StringBuilder(), c = new ArrayList<>();
        Lock d = new ReentrantLock(), e = new ReentrantLock(), f = new ReentrantLock(), g = new ReentrantLock();
        CountDownLatch all = new CountDownLatch(7);
        Thread[] blocked = {
            start("left", () -> monitors(a, b, all)),
            start("right", () -> monitors(b, a, all)),
            start("one", () -> monitorThenLock(c, d, all)),
            start("three", () -> lockThen(e, all, () -> monitors(c, c, all))),
        };
        Thread[] parked = {
            blocked[2],
            start("two", () -> lockThen(d, all, e::lock)),
            start("patient", () -> lockThen(f, all, g::lock)),
            start("impatient", () -> lockThen(g, all, () -> f.tryLock(1, TimeUnit.HOURS))),
        };
        await(start("caf\u00e9 \u20ac \ud83d\ude00", () -> recurse(300)), "sleep");
        await(start("initialiser", () -> new Initialiser()), "accept");
        await(start("deoptimised", () -> {
            for (int i = 20_000; ; i--)
                draw(new Shape(), i == 0);
        }), "sleep");
        Class.forName("Stuck$Square");
        for (Thread thread : blocked)
            while (thread != blocked[2] && thread.getState() != Thread.State.BLOCKED)
                Thread.sleep(10);
        for (Thread thread : parked)
            while (!String.valueOf(LockSupport.getBlocker(thread)).contains("Reentrant"))
                Thread.sleep(10);
        ready();
        blocked[0].join();
    }

    static long mix(long value) {
        return value * 31 + (value >>> 7);
    }

    static long spin(long value) {
        do { value = mix(value); } while (!stop);
        return value;
    }

    static long work(long value) {
        return spin(value) + 1;
    }

    static void ready() throws IOException {
        Files.writeString(Path.of("ready"), ProcessHandle.current().pid() + "\n");
    }

    static void loop() {
        sum = work(1);
    }

    static long down(int depth) {
        if (depth == 0)
            return mix(System.nanoTime());
        return across(depth - 1);
    }

    static long across(int depth) {
        long total = copy(depth);
        for (int i = 0; i < 2; i++)
            total += down(depth);
        return total;
    }

    static synchronized long copy(int size) {
        byte[] from = new byte[size * 40 + 1];
        System.arraycopy(from, 0, scratch, 0, from.length);
        return (long) Math.pow(from.length, 1.5);
    }

    /** Spends its time in prologues, epilogues, stubs, C functions and allocation. */
    static void busy() throws IOException {
        ready();
        for (;;)
            sum += down(6);
    }

    public static void main(String[] args) throws Exception {
        switch (args[0]) {
            case "hang" -> hang();
            case "loop" -> {
                ready();
                loop();
            }
            case "crowd" -> {
                Thread[] sleepers = new Thread[300];
                for (int i = 0; i < sleepers.length; i++)
                    sleepers[i] = start("sleeper", () -> outer(true));
                for (Thread sleeper : sleepers)
                    await(sleeper, "sleep");
                await(start("last", Stuck::loop), "(spin|mix)");
                ready();
            }
            default -> busy();
        }
    }
}
