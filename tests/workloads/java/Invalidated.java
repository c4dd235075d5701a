/** Invalidated MILLISECONDS: spends them below a compiled frame whose code has become invalid. */
public class Invalidated {
    static volatile long sink;

    static class Only { int value() { return 1; } }
    static class Second extends Only { int value() { return 2; } }

    static void spin(long milliseconds) {
        java.lang.management.ThreadMXBean clock =
            java.lang.management.ManagementFactory.getThreadMXBean();
        long end = clock.getCurrentThreadCpuTime() + milliseconds * 1000000;
        while (clock.getCurrentThreadCpuTime() < end)
            for (int i = 0; i < 100000; i++) sink += i;
    }

    static void load(long milliseconds) throws Exception {
        if (milliseconds == 0) return;
        Class.forName("Invalidated$Second");
        // Loading and compiling set the JVM looking for code to free, which costs new names.
        spin(20);
        Harness.pause("ready");
        spin(milliseconds);
    }

    static void inlined(long milliseconds) throws Exception {
        load(milliseconds); // the inner call
    }

    // It is compiled on the assumption that nothing overrides value().
    static int assumes(Only only, long milliseconds) throws Exception {
        inlined(milliseconds); // the outer call
        return only.value();
    }

    public static void main(String[] arguments) throws Exception {
        Only only = new Only();
        for (int i = 0; i < 30000; i++) sink += assumes(only, 0);
        assumes(only, Long.parseLong(arguments[0]));
        Harness.pause("done");
    }
}
