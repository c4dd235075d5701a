// Loads one class's name again and again, in three ways, each of which has a caller of its own.
// It unloads them for some rounds. Then it is ready, and keeps them, so that they can be named
// however late their samples are read.
// With "replace", each of two is unloaded before the other comes, which then takes its addresses.
// usage: Loaders ROUNDS [replace]
import java.io.DataInputStream;
import java.nio.charset.StandardCharsets;
import java.util.function.LongUnaryOperator;

public class Loaders {
	static class Plain extends ClassLoader {
		LongUnaryOperator load(String text) throws Exception {
			byte[] bytes = text.getBytes(StandardCharsets.ISO_8859_1);
			return (LongUnaryOperator) defineClass(null, bytes, 0, bytes.length).getField("SELF")
					.get(null);
		}
	}

	static class Other extends Plain {}

	// The JVM rewrites many of these instructions, and some only once they have run.
	public static class Plugin implements LongUnaryOperator {
		public static final LongUnaryOperator SELF = new Plugin();
		long state = 1;

		public long applyAsLong(long count) {
			for (int i = 0; i < count; i++) {
				switch (i & 3) {
					case 0: state += "text".length(); break;
					case 1: state ^= i; break;
					case 2: state *= 31; break;
					default: i += 1000; i -= 1000;
				}
				switch (i) {
					case 7: case 4000: state += i * 12345;
				}
			}
			return state;
		}
	}

	static void original(String text, int count) throws Exception {
		new Plain().load(text).applyAsLong(count);
	}

	// One operand differs: that of "sipush 12345".
	static void edited(String text, int count) throws Exception {
		new Plain().load(text.replace("\021\060\071", "\021\060\072")).applyAsLong(count);
	}

	static void elsewhere(String text, int count) throws Exception {
		new Other().load(text).applyAsLong(count);
	}

	public static void main(String[] arguments) throws Exception {
		DataInputStream file =
				new DataInputStream(Loaders.class.getResourceAsStream("Loaders$Plugin.class"));
		byte[] bytes = new byte[file.available()];
		file.readFully(bytes);
		String text = new String(bytes, StandardCharsets.ISO_8859_1);
		int rounds = Integer.parseInt(arguments[0]);
		for (int round = 0; !Harness.isOver; round++) {
			if (round == rounds) Harness.announce();
			if (arguments.length > 1) {
				original(text, 1000000);
				System.gc();
				edited(text, 1000000);
				System.gc();
				continue;
			}
			original(text, 10000);
			edited(text, 10000);
			elsewhere(text, 10000);
			if (round < rounds && round % 10 == 0) System.gc();
		}
	}
}
