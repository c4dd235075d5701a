// Does a known number of things for each line of its input, and answers "done LINE-NUMBER RESULT".
// With arguments, it takes those for its lines.
using System;
using System.Collections.Generic;
using System.Diagnostics;
using System.Linq;
using System.Reflection;
using System.Reflection.Emit;
using System.Runtime;
using System.Runtime.CompilerServices;
using System.Runtime.Loader;
using System.Threading;

namespace Shop
{
    class OutOfStock : Exception { }

    class Order { public long Number = 1, Price; }

    static class Shelf
    {
        public class Größe<T> { }
    }

    static class Events
    {
        const MethodImplOptions Kept = MethodImplOptions.NoInlining;
        static object sink;
        static volatile bool isBusy;
        static long rounds, mistakes;

        [MethodImpl(Kept)] static void Refuse() => throw new OutOfStock();

        static int Throw(int count)
        {
            int caught = 0;
            for (int i = 0; i < count; i++)
            {
                try { Refuse(); }
                catch (OutOfStock) { caught++; }
            }
            return caught;
        }

        [MethodImpl(Kept)]
        static int Allocate()
        {
            for (int i = 0; i < 200000; i++)
                sink = new Order();
            for (int i = 0; i < 300; i++)
                sink = new Shelf.Größe<List<int>>[10];
            return 0;
        }

        static string Collections() =>
            $"{GC.CollectionCount(0)},{GC.CollectionCount(1)},{GC.CollectionCount(2)}";

        static string Collect()
        {
            foreach (int generation in new[] { 0, 0, 0, 1, 1, 2 })
                GC.Collect(generation);
            return Collections();
        }

        // Each collection starts as soon as another thread's has ended.
        static string Race()
        {
            var threads = Enumerable.Range(0, 4).Select(_ => new Thread(() =>
            {
                for (int i = 0; i < 250; i++)
                    GC.Collect(0);
            })).ToList();
            threads.ForEach(thread => thread.Start());
            threads.ForEach(thread => thread.Join());
            return Collections();
        }

        // The mode, and whether a collection that may run in the background does.
        static string Mode()
        {
            // A small heap is never collected in the background.
            sink = Enumerable.Range(0, 300000).Select(i => new Order()).ToArray();
            GC.Collect();
            GC.Collect();
            long before = GC.GetGCMemoryInfo(GCKind.Background).Index;
            long any = GC.GetGCMemoryInfo(GCKind.FullBlocking).Index;
            GC.Collect(2, GCCollectionMode.Forced, blocking: false);
            SpinWait.SpinUntil(() => GC.GetGCMemoryInfo(GCKind.Background).Index > before
                                     || GC.GetGCMemoryInfo(GCKind.FullBlocking).Index > any);
            bool ranInBackground = GC.GetGCMemoryInfo(GCKind.Background).Index > before;
            return $"{GCSettings.LatencyMode},{GCSettings.IsServerGC},{ranInBackground}";
        }

        // Survivors fill the oldest generation, so allocations start background collections.
        static string Age()
        {
            var kept = new byte[40000][];
            for (int i = 0, last = GC.CollectionCount(2) + 8; GC.CollectionCount(2) < last; i++)
                kept[i % kept.Length] = new byte[1000];
            GC.Collect();
            return Collections();
        }

        static int Threads()
        {
            for (int i = 0; i < 5; i++)
            {
                var thread = new Thread(() => { }) { Name = $"worker {i} \U0001F6D2" };
                thread.Start();
                thread.Join();
            }
            return 5;
        }

        [MethodImpl(Kept)]
        static int Generate(int value)
        {
            var method = new DynamicMethod("Generated", typeof(int), null);
            var code = method.GetILGenerator();
            code.Emit(OpCodes.Ldc_I4, value);
            code.Emit(OpCodes.Ret);
            return method.CreateDelegate<Func<int>>()();
        }

        // Compiles more than a socket has room to tell of, and takes the lock of all sessions.
        static int Flood()
        {
            int sum = Enumerable.Range(0, 3000).Sum(i => Generate(1));
            new System.Diagnostics.Tracing.EventSource("Shop").Dispose();
            return sum;
        }

        // Spends its time in precompiled code that nothing has used before.
        [MethodImpl(Kept)]
        static long Divide()
        {
            var large = System.Numerics.BigInteger.Pow(7, 20000);
            var start = Process.GetCurrentProcess().TotalProcessorTime;
            long sum = 0;
            while ((Process.GetCurrentProcess().TotalProcessorTime - start).TotalSeconds < 0.4)
                sum += (large * large / (large + 1)).Sign;
            return sum;
        }

        // Each spins for a moment and is freed, so that the next one takes its address.
        [MethodImpl(Kept)]
        static void Spin(string name)
        {
            var method = new DynamicMethod(name, typeof(void), new[] { typeof(long) });
            var code = method.GetILGenerator();
            var start = code.DefineLabel();
            code.MarkLabel(start);
            code.Emit(OpCodes.Ldarg_0);
            code.Emit(OpCodes.Ldc_I8, 1L);
            code.Emit(OpCodes.Sub);
            code.Emit(OpCodes.Dup);
            code.Emit(OpCodes.Starg_S, (byte)0);
            code.Emit(OpCodes.Brtrue, start);
            code.Emit(OpCodes.Ret);
            method.CreateDelegate<Action<long>>()(30000000);
        }

        [MethodImpl(Kept)] static int Apple() { Spin("MadeByApple"); return 1; }
        [MethodImpl(Kept)] static int Banana() { Spin("MadeByBanana"); return 1; }

        static int Recycle()
        {
            var random = new Random(1);
            for (int i = 0; i < 40; i++)
            {
                _ = random.Next(2) == 0 ? Apple() : Banana();
                for (int pass = 0; pass < 3; pass++)
                {
                    GC.Collect();
                    GC.WaitForPendingFinalizers();
                }
            }
            return 40;
        }

        // True until the runtime has compiled it for the third time, and optimised it at last.
        [MethodImpl(Kept)]
        static bool Tiered(int rounds)
        {
            for (int i = 0; i < rounds; i++)
                sink = null;
            return Inlined();
        }

        [MethodImpl(MethodImplOptions.AggressiveInlining)]
        static bool Inlined() => new StackFrame(0).GetMethod().Name == nameof(Inlined);

        static int Promote()
        {
            while (Tiered(1))
                Thread.Sleep(1);
            return 3;
        }

        [MethodImpl(Kept)] public static int Plugin() => 42;

        [MethodImpl(Kept)]
        static WeakReference UsePlugin()
        {
            var context = new AssemblyLoadContext(null, isCollectible: true);
            context.LoadFromAssemblyPath(Assembly.GetExecutingAssembly().Location)
                .GetType("Shop.Events").GetMethod("Plugin").Invoke(null, null);
            context.Unload();
            return new WeakReference(context, trackResurrection: true);
        }

        static int Unload()
        {
            var context = UsePlugin();
            Generate(1);
            for (int extra = 0; extra < 4; extra += context.IsAlive ? 0 : 1)
            {
                GC.Collect();
                GC.WaitForPendingFinalizers();
            }
            return 1;
        }

        // Keeps every kind of callback coming, and checks its own results.
        static void Churn()
        {
            for (int round = 0; isBusy; round++)
            {
                var orders = Enumerable.Range(0, 2000).Select(i => new Order { Price = i }).ToList();
                bool isRight = Throw(3) == 3 && Generate(round) == round;
                if (round % 4 == 0)
                    GC.Collect(round % 3, GCCollectionMode.Forced, blocking: round % 8 == 0);
                if (round % 16 == 0)
                    Threads();
                if (!isRight || orders.Sum(order => order.Price) != 1999000)
                    Interlocked.Increment(ref mistakes);
                Interlocked.Increment(ref rounds);
                Thread.Sleep(10);
            }
        }

        static int Busy()
        {
            isBusy = true;
            for (int i = 0; i < 2; i++)
                new Thread(Churn) { IsBackground = true }.Start();
            return 2;
        }

        static object Do(string line) => line switch
        {
            "throw" => Throw(250),
            "allocate" => Allocate(),
            "collections" => Collections(),
            "collect" => Collect(),
            "race" => Race(),
            "age" => Age(),
            "mode" => Mode(),
            "threads" => Threads(),
            "unload" => Unload(),
            "flood" => Flood(),
            "divide" => Divide(),
            "recycle" => Recycle(),
            "promote" => Promote(),
            "busy" => Busy(),
            "tally" => $"{rounds},{mistakes}",
            _ => throw new ArgumentException(line),
        };

        static void Main(string[] arguments)
        {
            Console.WriteLine("ready");
            int number = 0;
            foreach (string line in arguments)
                Console.WriteLine($"done {++number} {Do(line)}");
            while (arguments.Length == 0 && Console.ReadLine() is string line)
                Console.WriteLine($"done {++number} {Do(line)}");
        }
    }
}
