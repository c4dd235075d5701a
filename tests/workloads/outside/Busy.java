// Uses what a JVM needs signals for: null checks in compiled code, stack overflows and safepoints.
import java.util.ArrayList;
import java.util.List;
import java.util.concurrent.atomic.AtomicLong;

public class Busy {
    static final AtomicLong total = new AtomicLong();

    static int descend(int depth) {
        return descend(depth + 1) + 1;
    }

    static void work() {
        for (int i = 0; i < 300000; i++) {
            String text = i % 10000 == 9999 ? null : Integer.toString(i);
            try {
                total.addAndGet(text.length());
            } catch (NullPointerException expected) {
                total.incrementAndGet();
            }
        }
        try {
            descend(0);
        } catch (StackOverflowError expected) {
            total.incrementAndGet();
        }
    }

    public static void main(String[] arguments) throws Exception {
        List<Thread> threads = new ArrayList<>();
        for (int i = 0; i < 3; i++) {
            threads.add(new Thread(Busy::work));
            threads.get(i).start();
        }
        System.gc();
        for (Thread thread : threads)
            thread.join();
        System.out.println("total " + total);
        Process child = new ProcessBuilder("sh", "-c", "echo child; exit 3").inheritIO().start();
        System.out.println("finished, and the child with " + child.waitFor());
    }
}
