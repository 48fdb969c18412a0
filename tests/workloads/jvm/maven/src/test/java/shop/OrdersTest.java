package shop;

import java.nio.file.Files;
import java.nio.file.Path;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.ExecutorService;
import java.util.concurrent.Executors;
import org.junit.Test;

public class OrdersTest {
    @Test
    public void confirmsAnOrder() throws Exception {
        ExecutorService pool = Executors.newFixedThreadPool(8);
        for (int i = 0; i < 8; i++)
            pool.submit(() -> {}).get();
        CompletableFuture<String> confirmation = new CompletableFuture<>();
        Files.writeString(Path.of("ready"), ProcessHandle.current().pid() + "\n");
        confirmation.get(); // hangs here
    }
}
