// Phases: runs First until a line comes, unloads it, and runs Second until the next.
// Each is compiled many times over, so that the second's code comes to lie where the first's did.
import java.io.InputStream;
import java.util.ArrayList;
import java.util.List;
import java.util.function.LongUnaryOperator;

public class Phases {
	public static class First implements LongUnaryOperator {
		public long applyAsLong(long x) {
			for (int i = 0; i < 300; i++)
				x = (x ^ x << 13) + (x ^ x >> 7) * (x | 3) + (x >>> 17) * i;
			return x;
		}
	}

	public static class Second implements LongUnaryOperator {
		public long applyAsLong(long x) {
			double y = x & 1023;
			for (int i = 0; i < 100; i++)
				y = Math.sqrt(y * y + i) / (1.5 + (i & 3)) + Math.abs(y - 7) * 0.25;
			return (long)y;
		}
	}

	static class Loader extends ClassLoader {
		Class<?> define(String name, byte[] bytes) {
			return defineClass(name, bytes, 0, bytes.length);
		}
	}

	static long sum;

	static List<LongUnaryOperator> load(String name, int count) throws Exception {
		List<LongUnaryOperator> copies = new ArrayList<>();
		try (InputStream file = Phases.class.getResourceAsStream(name + ".class")) {
			byte[] bytes = file.readAllBytes();
			for (int i = 0; i < count; i++)
				copies.add((LongUnaryOperator)new Loader().define(name, bytes).getConstructor().newInstance());
		}
		return copies;
	}

	static void spin(List<LongUnaryOperator> copies) {
		for (LongUnaryOperator copy : copies)
			for (int i = 0; i < 300; i++)
				sum += copy.applyAsLong(sum);
	}

	static void run(String announcement, List<LongUnaryOperator> copies) throws Exception {
		for (int round = 0; round <= 3 || System.in.available() == 0; round++) {
			if (round == 3)
				System.out.println(announcement);
			spin(copies);
		}
		System.in.read();
	}

	public static void main(String[] arguments) throws Exception {
		List<LongUnaryOperator> second = load("Phases$Second", 48);
		run("running First", load("Phases$First", 60));
		// Code is freed by the sweeps that follow its unloading, and a compile starts a sweep.
		for (int i = 0; i < 8; i++) {
			System.gc();
			spin(second.subList(i, i + 1));
			Thread.sleep(20);
		}
		run("running Second", second);
	}
}
