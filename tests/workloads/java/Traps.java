/**
 * Traps MILLISECONDS: spends them in having one compiled frame replaced by interpreted ones, again
 * and again. The test forbids the JVM to compile it a third time.
 */
public class Traps {
    static volatile long sink;

    static void inner(int way) {
        if (way == 1) sink++;
        if (way == 2) sink--;
    }
    static void middle(int way) { inner(way); }
    static void outer(int way) { middle(way); }

    // These are interpreted. They leave frames of the same sizes where the new ones will lie.
    static void decoyInner(int way) { sink += way; }
    static void decoyMiddle(int way) { decoyInner(way); }
    static void decoyOuter(int way) { decoyMiddle(way); }

    public static void main(String[] arguments) throws Exception {
        for (int way = 1; way <= 2; way++) {
            for (int i = 0; i < 30000; i++) outer(0);
            outer(way);
        }
        java.lang.management.ThreadMXBean clock =
            java.lang.management.ManagementFactory.getThreadMXBean();
        Harness.pause("ready");
        long end = clock.getCurrentThreadCpuTime() + Long.parseLong(arguments[0]) * 1000000;
        while (clock.getCurrentThreadCpuTime() < end)
            for (int i = 0; i < 1000; i++) {
                decoyOuter(2);
                outer(2);
            }
        Harness.pause("done");
    }
}
