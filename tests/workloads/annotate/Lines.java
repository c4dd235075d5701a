// As lines.py.
package shop;

import java.lang.management.ManagementFactory;
import java.lang.management.ThreadMXBean;

public class Lines {
    static final ThreadMXBean CLOCK = ManagementFactory.getThreadMXBean();
    static int value;

    static void burn(double seconds) {
        double end = CLOCK.getCurrentThreadCpuTime() + seconds * 1e9;
        while (CLOCK.getCurrentThreadCpuTime() < end)
            for (int i = 0; i < 10000; i++)
                value = value * 31 + i;
    }

    static void split(double seconds) {
        burn(seconds * 0.75); // three quarters

        burn(seconds * 0.25); // a quarter
    }

    public static void main(String[] arguments) {
        split(Double.parseDouble(arguments[0]));
    }
}
