// A comment at the end of a line says how often that line runs.
using System;

class Covered {
	static int total;

	static void Never() {
		total = -1; // 0
	}

	static void Generic<T>(T value) {
		total++; // 5
	}

	static void Step(int i) {
		if (i % 3 == 0) // 30
			total += 2; // 10
		else
			total += 1; // 20
		if (i > 1000) // 30
			Never(); // 0
	}

	static void Drain(int n) { while (n > 0) n--; } // 101

	static void Main(string[] arguments) {
		for (int i = 0; i < 30; i++) // 31
			Step(i); // 30
		Drain(100); // 1
		Generic(1); Generic(2); // 1
		Generic("a"); Generic(new object()); Generic(1.5); // 1
		if (arguments.Length > 0) // 1
			throw new InvalidOperationException("unhandled");
	}
}

class NeverLoaded {
	public int Twice(int n) {
		return 2 * n; // 0
	}
}
