// Overloads SECONDS: work(int) runs for that long, and work(double) twice as long.
import java.lang.management.ManagementFactory;

public class Overloads {
    static volatile int sink;

    static void work(int rounds) {
        for (int i = 0; i < rounds; i++)
            sink += i;
    }

    static void work(double rounds) {
        for (int i = 0, count = (int) rounds; i < count; i++)
            sink += i;
    }

    public static void main(String[] arguments) {
        long end = (long) (3e9 * Double.parseDouble(arguments[0]));
        while (ManagementFactory.getThreadMXBean().getCurrentThreadCpuTime() < end) {
            work(20000);
            work(40000.0);
        }
    }
}
