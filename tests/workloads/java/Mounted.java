import java.lang.reflect.Method;

/** Mounted MILLISECONDS: a virtual thread works deep in its stack, before and after it yields. */
public class Mounted {
    static volatile long sink;

    static void spin() {
        for (long end = System.nanoTime() + 1000000; System.nanoTime() < end;)
            for (int i = 0; i < 1000; i++) sink += i;
    }

    static void beforeYield() { spin(); }

    static void afterYield() { spin(); }

    // A small stack would come back from the heap all at once.
    static void descend(int depth) {
        if (depth > 0) {
            descend(depth - 1);
            sink++;
        } else {
            beforeYield();
            Thread.yield();
            afterYield();
        }
    }

    public static void main(String[] arguments) throws Exception {
        final int rounds = Integer.parseInt(arguments[0]) / 2;
        Method start = Thread.class.getMethod("startVirtualThread", Runnable.class);
        Harness.pause("ready");
        for (int i = 0; i < rounds; i++)
            ((Thread) start.invoke(null, new Runnable() {
                public void run() { descend(200); }
            })).join();
        Harness.pause("done");
    }
}
