// Chores [leak]: files, sockets, a selector, subprocesses, pools and timers, all put away.
import java.io.FileOutputStream;
import java.net.InetAddress;
import java.net.InetSocketAddress;
import java.net.ServerSocket;
import java.net.Socket;
import java.nio.channels.FileChannel;
import java.nio.channels.SelectionKey;
import java.nio.channels.Selector;
import java.nio.channels.ServerSocketChannel;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.UUID;
import java.util.concurrent.Executors;
import java.util.concurrent.TimeUnit;
import java.util.stream.IntStream;

public class Chores {
    static FileOutputStream planted;

    static void useFiles() throws Exception {
        Path scratch = Files.createTempFile(Path.of("."), "scratch", "");
        Files.writeString(scratch, UUID.randomUUID().toString());
        try (var channel = FileChannel.open(scratch); var names = Files.list(Path.of("."))) {
            channel.size();
            names.count();
        }
    }

    static void useSockets() throws Exception {
        var local = InetAddress.getByName("localhost");
        try (var server = new ServerSocket(0, 1, local);
             var client = new Socket(local, server.getLocalPort());
             var peer = server.accept()) {
            peer.getOutputStream().write(1);
            client.getInputStream().read();
        }
        try (var selector = Selector.open(); var server = ServerSocketChannel.open()) {
            server.bind(new InetSocketAddress(local, 0)).configureBlocking(false);
            server.register(selector, SelectionKey.OP_ACCEPT);
            selector.selectNow();
        }
    }

    static void useThreads() throws Exception {
        var pool = Executors.newScheduledThreadPool(2);
        pool.schedule(() -> IntStream.range(0, 999).parallel().sum(), 10, TimeUnit.MILLISECONDS).get();
        pool.shutdown();
        pool.awaitTermination(1, TimeUnit.MINUTES);
    }

    public static void main(String[] arguments) throws Exception {
        useFiles();
        useSockets();
        useThreads();
        Process child = new ProcessBuilder("echo").start();
        child.getInputStream().readAllBytes();
        child.waitFor();
        child.destroy();
        if (System.getenv("EXIT_AT_ONCE") != null) {
            new ProcessBuilder("cat").start(); // It ends when the JVM does.
        }
        if (arguments.length > 0) {
            planted = new FileOutputStream("planted");
        }
    }
}
