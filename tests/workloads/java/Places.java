import java.lang.invoke.MethodHandle;
import java.lang.invoke.MethodHandles;
import java.lang.invoke.MethodType;
import java.lang.reflect.Method;
import java.security.MessageDigest;
import java.util.zip.CRC32;
import javax.crypto.Cipher;
import javax.crypto.spec.SecretKeySpec;

/**
 * Places MILLISECONDS: spends them in turn in each kind of code that is hard to walk.
 *
 * <p>A method named run_a_b is only ever called by run_a, so each name tells its whole stack.
 */
public class Places {
    static volatile long sink;
    static volatile boolean isDone;
    static final byte[] bytes = new byte[4096], copy = new byte[4096];
    static final Object[] objects = new Object[1 << 14], moved = new Object[64];
    static final Exception thrown = new Exception();
    static final java.nio.ByteBuffer direct = java.nio.ByteBuffer.allocateDirect(bytes.length);
    static MessageDigest[] digests;
    static Cipher cipher;
    static Method reflected;
    static MethodHandle handle;

    interface Face { int run_interface_step(int i); }
    abstract static class Base implements Face { abstract int run_virtual_step(int i); }
    static class One extends Base {
        int run_virtual_step(int i) { return i + 1; }
        public int run_interface_step(int i) { return i + 1; }
    }
    static class Two extends Base {
        int run_virtual_step(int i) { return i + 2; }
        public int run_interface_step(int i) { return i + 2; }
    }
    static class Three extends Base {
        int run_virtual_step(int i) { return i + 3; }
        public int run_interface_step(int i) { return i + 3; }
    }
    static final Base[] bases = {new One(), new Two(), new Three(), new Two()};
    static final Face[] faces = bases;

    // Nearly all of their time goes into prologues and epilogues.
    static int run_calls_a_b(int i) { return i + 1; }
    static int run_calls_a(int i) { return run_calls_a_b(i) + run_calls_a_b(i + 1); }
    static void run_calls() { for (int i = 0; i < 2000; i++) sink = run_calls_a(i); }

    static synchronized int run_locks_a(int i) { return i + 2; }
    static void run_locks() { for (int i = 0; i < 500; i++) sink = run_locks_a(i); }

    static void run_virtual() {
        for (int i = 0; i < 2000; i++) sink = bases[i & 3].run_virtual_step(i);
    }

    static void run_interface() {
        for (int i = 0; i < 2000; i++) sink = faces[i & 3].run_interface_step(i);
    }

    // The tests keep the one in the middle from being compiled. Some arguments go on the stack.
    static long run_adapters_slow_fast(long a, long b, long c, long d, long e, long f, long g) {
        return a + g;
    }
    static long run_adapters_slow(long a, long b, long c, long d, long e, long f, long g) {
        return run_adapters_slow_fast(g, f, e, d, c, b, a);
    }
    static void run_adapters() {
        for (int i = 0; i < 500; i++) sink = run_adapters_slow(i, 1, 2, 3, 4, 5, 6);
    }

    static void run_copies_one(int i) {
        System.arraycopy(bytes, i & 7, copy, 0, 4000);
        System.arraycopy(objects, i, moved, 0, moved.length);
    }
    // The JVM's own code calls the stub.
    static void run_copies_direct() { ((java.nio.Buffer) direct).clear(); direct.put(bytes); }
    static void run_copies() {
        for (int i = 0; i < 200; i++) {
            run_copies_one(i);
            run_copies_direct();
        }
    }

    static void run_crypto_digest(int i) { digests[i % digests.length].update(bytes, 0, 256); }
    static void run_crypto_cipher() throws Exception { cipher.update(bytes, 0, 64, copy); }
    static void run_crypto_checksum() { new CRC32().update(bytes, 0, bytes.length); }
    static void run_crypto() throws Exception {
        for (int i = 0; i < 6; i++) {
            run_crypto_digest(i);
            run_crypto_cipher();
            run_crypto_checksum();
        }
    }

    static double run_math_one(int i) { return Math.sin(i) + Math.pow(i, 1.1) + Math.log(i); }
    static void run_math() { for (int i = 1; i < 200; i++) sink = (long) run_math_one(i); }

    static long run_native_one() { return Runtime.getRuntime().maxMemory() + System.nanoTime(); }
    static void run_native() { for (int i = 0; i < 200; i++) sink = run_native_one(); }

    // The tests have reflection go through the JVM, which calls back.
    public static void run_reentry_back() { sink++; }
    static void run_reentry() throws Exception {
        for (int i = 0; i < 100; i++) reflected.invoke(null);
    }

    static int run_handles_target(int i) { return i + 1; }
    static void run_handles() throws Throwable {
        for (int i = 0; i < 500; i++) sink = (int) handle.invokeExact(i);
    }

    static void run_throws_through_it() throws Exception { throw thrown; }
    static void run_throws_through() throws Exception { run_throws_through_it(); sink++; }
    static void run_throws() {
        for (int i = 0; i < 50; i++)
            try { run_throws_through(); } catch (Exception expected) { sink++; }
    }

    // The JVM learns of the null by a signal.
    static int run_nulls_one(int[] array) { return array.length; }
    static void run_nulls() {
        for (int i = 0; i < 20; i++)
            try { sink = run_nulls_one(null); } catch (NullPointerException expected) { sink++; }
    }

    static void run_barriers_store(int i) {
        int at = i * 7919 & objects.length - 1;
        objects[at] = i % 4 == 0 ? new long[32] : objects[at ^ 1024];
    }
    static void run_barriers() {
        for (int i = 0, first = (int) System.nanoTime(); i < 1000; i++)
            run_barriers_store(first + i);
    }

    static final int PLACES = 14;

    static void run(int place) throws Throwable {
        switch (place) {
            case 0: run_calls(); break;
            case 1: run_locks(); break;
            case 2: run_virtual(); break;
            case 3: run_interface(); break;
            case 4: run_adapters(); break;
            case 5: run_copies(); break;
            case 6: run_crypto(); break;
            case 7: run_math(); break;
            case 8: run_native(); break;
            case 9: run_reentry(); break;
            case 10: run_handles(); break;
            case 11: run_throws(); break;
            case 12: run_nulls(); break;
            default: run_barriers();
        }
    }

    public static void main(String[] arguments) throws Throwable {
        digests = new MessageDigest[] {MessageDigest.getInstance("SHA-256"),
            MessageDigest.getInstance("SHA-512"), MessageDigest.getInstance("MD5")};
        cipher = Cipher.getInstance("AES/ECB/NoPadding");
        cipher.init(Cipher.ENCRYPT_MODE, new SecretKeySpec(new byte[16], "AES"));
        reflected = Places.class.getMethod("run_reentry_back");
        handle = MethodHandles.lookup().findStatic(Places.class, "run_handles_target",
                                                   MethodType.methodType(int.class, int.class));
        // Each look at this thread's stack stops it at a poll.
        final Thread main = Thread.currentThread();
        Thread watcher = new Thread() {
            public void run() {
                while (!isDone) {
                    main.getStackTrace();
                    java.util.concurrent.locks.LockSupport.parkNanos(2000000);
                }
            }
        };
        watcher.start();
        java.lang.management.ThreadMXBean clock =
            java.lang.management.ManagementFactory.getThreadMXBean();
        for (int i = Integer.getInteger("warmUps", 0) * PLACES; i > 0; i--) run(i % PLACES);
        Harness.pause("ready");
        long slice = 2000000, rounds = Long.parseLong(arguments[0]) * 1000000 / slice;
        for (int i = 0; i < rounds; i++)
            for (long end = clock.getCurrentThreadCpuTime() + slice;
                 clock.getCurrentThreadCpuTime() < end;)
                run(i % PLACES);
        isDone = true;
        Harness.pause("done");
    }
}
