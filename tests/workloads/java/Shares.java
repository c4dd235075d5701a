// Spends 70%, 20% and 10% of round() under three methods, which the JIT inlines into it.
// Arguments: the rounds before it is ready; then "garbage" for a thread that keeps the collector busy.
public class Shares {
	static int unit = 200;
	static long state = 1;
	static volatile Object kept;

	// The step is always 1. The JIT cannot know that, so it keeps the loop as it is written.
	static long spin(long x, int count) {
		while (count > 0) {
			x = (x ^ x >>> 7) * 31 | 1;
			count -= x & 1;
		}
		return x;
	}

	static long seventy(long x, int unit) {
		return spin(x, 7 * unit);
	}

	static long twenty(long x, int unit) {
		return spin(x, 2 * unit);
	}

	static long ten(long x, int unit) {
		return spin(x, unit);
	}

	// Too long for C1 to inline, so that C2's code for it stays in use.
	static void round() {
		state = seventy(state, unit);
		state = twenty(state, unit);
		state = ten(state, unit);
	}

	static void litter() {
		Object[] recent = new Object[4096];
		for (int i = 0; !Harness.isOver; i++) kept = recent[i & 4095] = new int[i & 255];
	}

	public static void main(String[] arguments) throws Exception {
		if (arguments.length > 1) new Thread(Shares::litter, "litter").start();
		for (int left = Integer.parseInt(arguments[0]); !Harness.isOver; left--) {
			round();
			if (left == 0) Harness.announce();
		}
	}
}
