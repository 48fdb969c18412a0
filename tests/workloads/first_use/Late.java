import java.io.FileInputStream;
import java.net.InetAddress;
import java.net.InetSocketAddress;
import java.nio.channels.ServerSocketChannel;
import java.security.SecureRandom;

/** As late.js. */
public class Late {
    static FileInputStream planted;

    static void sayAndWait(String line) throws Exception {
        System.out.println(line);
        System.in.read();
    }

    public static void main(String[] arguments) throws Exception {
        sayAndWait("ready");
        new SecureRandom().nextInt();
        ServerSocketChannel.open().bind(new InetSocketAddress(InetAddress.getLoopbackAddress(), 0)).close();
        sayAndWait("done");
        planted = new FileInputStream("/dev/urandom");
        sayAndWait("done");
    }
}
