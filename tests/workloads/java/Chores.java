// Chores busy: keeps the collector and the compilers busy for a moment.
// Chores ROUNDS [LIBRARY]: warms leaf() up, and has it wait; or crash in that build of chores.c.
import java.util.ArrayList;
import java.util.List;
import java.util.TreeMap;
import java.util.concurrent.locks.LockSupport;

public class Chores {
	static boolean hasLibrary;

	static native void fault(boolean isDue);

	static void busy() {
		List<Object> kept = new ArrayList<>();
		for (int round = 0; round < 12; round++) {
			TreeMap<String, Integer> map = new TreeMap<>();
			for (int i = 0; i < 2000; i++)
				map.put(String.format("%x", i * 7919), i);
			kept.add(map);
			System.gc();
			for (int i = 0; i < 20; i++)
				Thread.getAllStackTraces();
		}
	}

	static void leaf(boolean isDue) {
		if (hasLibrary) fault(isDue); // crashes
		LockSupport.park(); // waits
	}

	static void middle(boolean isDue) {
		leaf(isDue); // calls leaf
	}

	public static void main(String[] arguments) throws Exception {
		if (arguments[0].equals("busy")) {
			busy();
			return;
		}
		hasLibrary = arguments.length > 1;
		if (hasLibrary) System.load(arguments[1]);
		for (int i = Integer.parseInt(arguments[0]); i > 0; i--) {
			LockSupport.unpark(Thread.currentThread());
			middle(false);
		}
		Harness.announce();
		for (;;)
			middle(true);
	}
}
