// Loads, compiles, runs and unloads one class after another. All have the same size, so that each
// takes the addresses of an earlier one, and they differ only in the number in their names.
// With the argument "keep" no class is unloaded, and only code is freed.
// At its end it prints when each ran, and how many classes were unloaded.
import java.io.DataInputStream;
import java.lang.management.ManagementFactory;
import java.nio.charset.StandardCharsets;
import java.util.ArrayList;
import java.util.List;
import java.util.Random;

public class Unload {
	static class Loader extends ClassLoader {
		Class<?> define(byte[] bytes) {
			return defineClass(null, bytes, 0, bytes.length);
		}
	}

	static Object run(String template, int number, long nanoseconds) throws Exception {
		String bytes = template.replace("00000", Integer.toString(number));
		Runnable made = (Runnable) new Loader().define(bytes.getBytes(StandardCharsets.ISO_8859_1))
				.getDeclaredField("SELF").get(null);
		for (long end = System.nanoTime() + nanoseconds; System.nanoTime() < end;) made.run();
		return made;
	}

	public static void main(String[] arguments) throws Exception {
		DataInputStream file =
				new DataInputStream(Unload.class.getResourceAsStream("Unload$Made00000.class"));
		byte[] bytes = new byte[file.available()];
		file.readFully(bytes);
		String template = new String(bytes, StandardCharsets.ISO_8859_1);
		StringBuilder log = new StringBuilder();
		List<Object> kept = new ArrayList<>();
		Random random = new Random(1);
		Harness.announce();
		for (int number = 10000; !Harness.isOver; number++) {
			log.append(number).append(" starts at ").append(System.nanoTime()).append('\n');
			// A few run for long enough to be named, however late their samples are read.
			long milliseconds = number % 6 == 0 ? 80 : 1 << random.nextInt(4);
			kept.add(run(template, number, milliseconds * 1000000));
			if (arguments.length == 0) kept.clear();
			System.gc();
		}
		System.out.print(log);
		System.out.println(
				ManagementFactory.getClassLoadingMXBean().getUnloadedClassCount() + " unloaded");
	}

	public static class Made00000 implements Runnable {
		public static final Runnable SELF = new Made00000();
		long state = 1;

		long inner00000(long x) {
			for (int count = 30; count > 0; count -= x & 1) x = (x ^ x >>> 7) * 31 | 1;
			return x;
		}

		void outer00000() {
			state = inner00000(state);
		}

		public void run() {
			for (int i = 0; i < 50; i++) outer00000();
		}
	}
}
