/** Callback MILLISECONDS: spends them in calls from Java to callback.c and back, twice over. */
public class Callback {
    static volatile long sink;

    static native void descend(int depth);

    static void back(int depth) {
        if (depth > 0) descend(depth - 1);
        else spin();
    }

    static void spin() { for (int i = 0; i < 200; i++) sink += i; }

    public static void main(String[] arguments) throws Exception {
        System.load(System.getProperty("library"));
        java.lang.management.ThreadMXBean clock =
            java.lang.management.ManagementFactory.getThreadMXBean();
        Harness.pause("ready");
        long end = clock.getCurrentThreadCpuTime() + Long.parseLong(arguments[0]) * 1000000;
        while (clock.getCurrentThreadCpuTime() < end)
            for (int i = 0; i < 1000; i++) descend(1);
        Harness.pause("done");
    }
}
