// Blocks threads at many points. Each takes a seeded route through the ways in which Java can call.
// The first third block in the interpreter, the next in code that is then deoptimised, and the
// last in code that stays compiled.
import java.lang.invoke.MethodHandle;
import java.lang.invoke.MethodHandles;
import java.lang.invoke.MethodType;
import java.lang.reflect.Method;
import java.lang.reflect.Proxy;
import java.nio.ByteBuffer;
import java.nio.channels.Pipe;
import java.util.Random;
import java.util.concurrent.locks.LockSupport;
import java.util.function.Consumer;
import java.util.stream.Stream;

public class Points {
	static final int WAYS = 12, ENDS = 6, THREADS_OF_A_KIND = 18;
	static final Object HELD = new Object();
	static final Method REFLECTED;
	static final MethodHandle HANDLE;
	static final Consumer<Route> PROXY;
	static final RuntimeException THROWN = new RuntimeException();
	static Base base = new Base();

	static class Route {
		final int[] ways;
		final int end;
		int next;
		// While code is warmed up, the lock is free and the thread has a permit.
		Object lock = new Object();
		volatile boolean hasArrived;

		Route(Random random, int end) {
			ways = random.ints(2 + random.nextInt(6), 0, WAYS).toArray();
			this.end = end;
		}
	}

	static class Base {
		void call(Route route) {
			go(route);
		}
	}

	// Once this is loaded, code that has inlined Base.call() is deoptimised.
	static class Derived extends Base {
		void call(Route route) {
			go(route);
		}
	}

	static class Built {
		Built(Route route) {
			go(route);
		}
	}

	interface WithDefault {
		default void call(Route route) {
			go(route);
		}
	}

	static class Initialised {
		static {
			LockSupport.park();
		}
	}

	static {
		try {
			REFLECTED = Points.class.getDeclaredMethod("go", Route.class);
			HANDLE = MethodHandles.lookup().findStatic(
					Points.class, "go", MethodType.methodType(void.class, Route.class));
		} catch (ReflectiveOperationException error) {
			throw new Error(error);
		}
		@SuppressWarnings("unchecked")
		Consumer<Route> proxy = (Consumer<Route>) Proxy.newProxyInstance(
				Points.class.getClassLoader(), new Class<?>[] {Consumer.class},
				(self, method, arguments) -> {
					go((Route) arguments[0]);
					return null;
				});
		PROXY = proxy;
	}

	static void overloaded(Route route, int depth) {
		if (depth > 0) overloaded(route, depth - 1);
		else overloaded(route, new double[0][], "");
	}

	static void overloaded(Route route, double[][] unused, String text) {
		go(route);
	}

	static void inFinally(Route route) {
		try {
			route.next += 0;
		} finally {
			go(route);
		}
	}

	static void inHandler(Route route) {
		try {
			throw THROWN;
		} catch (RuntimeException error) {
			go(route);
		}
	}

	static void inLoop(Route route) {
		for (int i = 0; i < 20; i++)
			if (i == 19) go(route);
	}

	static void take(int way, Route route) throws Throwable {
		switch (way) {
			case 0: overloaded(route, 5); break;
			case 1: inFinally(route); break;
			case 2: new Built(route); break;
			case 3: new WithDefault() {}.call(route); break;
			case 4: ((Runnable) () -> go(route)).run(); break;
			case 5: Stream.of(route, null).filter(each -> each != null).forEach(Points::go); break;
			case 6: REFLECTED.invoke(null, route); break;
			case 7: HANDLE.invokeExact(route); break;
			case 8: PROXY.accept(route); break;
			case 9: inHandler(route); break;
			case 10: inLoop(route); break;
			default: synchronized (route) { go(route); }
		}
	}

	static void end(Route route) throws Exception {
		route.hasArrived = true;
		switch (route.end) {
			case 0: LockSupport.park(); break;
			case 1: synchronized (route.lock) { route.next++; } break;
			case 2: Thread.sleep(Long.MAX_VALUE); break;
			case 3: synchronized (route) { route.wait(); } break;
			case 4: Pipe.open().source().read(ByteBuffer.allocateDirect(1)); break;
			default: new Initialised();
		}
	}

	static void go(Route route) {
		try {
			if (route.next < route.ways.length) take(route.ways[route.next++], route);
			else end(route);
		} catch (Throwable error) {
			error.printStackTrace();
			Runtime.getRuntime().halt(1);
		}
	}

	static void enter(Route route) {
		route.next = 0;
		base.call(route);
	}

	static void warmUp(Random random) {
		for (int i = 0; i < 100; i++) {
			Route route = new Route(random, i % 2);
			for (int j = 0; j < 300; j++) {
				LockSupport.unpark(Thread.currentThread());
				enter(route);
			}
		}
	}

	static void block(String kind, Random random, int ends) throws InterruptedException {
		for (int i = 0; i < THREADS_OF_A_KIND; i++) {
			Route route = new Route(random, i % ends);
			route.lock = HELD;
			Thread thread = new Thread(() -> enter(route), kind + "-" + i);
			thread.setDaemon(true);
			thread.start();
			while (!route.hasArrived) Thread.sleep(1);
		}
	}

	public static void main(String[] arguments) throws Exception {
		Random random = new Random(Integer.parseInt(arguments[0]));
		synchronized (HELD) {
			block("cold", random, ENDS);
			warmUp(random);
			block("deoptimised", random, 2);
			base = (Base) Class.forName("Points$Derived").getDeclaredConstructor().newInstance();
			warmUp(random);
			block("hot", random, 2);
			Harness.announce();
			Thread.sleep(Long.MAX_VALUE);
		}
	}
}
