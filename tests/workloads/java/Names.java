// Spends its time in turn under methods whose names take some care.
package shop.cart;

import java.util.List;
import java.util.function.LongUnaryOperator;

public class Names {
	static final byte[] FROM = new byte[1 << 16], TO = new byte[1 << 16];
	static long state = 1;

	static long spin(long x) {
		for (int count = 2000; count > 0; count -= x & 1) x = (x ^ x >>> 7) * 31 | 1;
		return x;
	}

	static long add(int count) {
		return spin(state); // with a number
	}

	static long add(List<String> names, double[][] prices) {
		return spin(state); // with a list
	}

	static long größe_名前_𝒳() {
		return spin(state);
	}

	static class Line {
		Line() {
			state = spin(state); // in the constructor
		}
	}

	static void copy() {
		System.arraycopy(FROM, 0, TO, 0, FROM.length);
	}

	public static void main(String[] arguments) {
		LongUnaryOperator lambda = x -> spin(x);
		for (int round = 0; round < Integer.parseInt(arguments[0]); round++) {
			state = add(1);
			state = add(null, null);
			state = größe_名前_𝒳();
			new Line();
			state = lambda.applyAsLong(state);
			for (int i = 0; i < 4; i++) copy();
		}
	}
}
