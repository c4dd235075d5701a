// Generics SECONDS: runs the methods of three instances of a generic type, through all their tiers.
using System.Collections.Generic;
using System.Diagnostics;
using System.Runtime.CompilerServices;

static class Box<T>
{
    [MethodImpl(MethodImplOptions.NoInlining)]
    public static void Work(int rounds)
    {
        for (int i = 0; i < rounds; i++)
            Generics.Sink += i;
    }

    [MethodImpl(MethodImplOptions.NoInlining)]
    public static void Work(T[] items)
    {
        for (int i = 0; i < 100000; i++)
            Generics.Sink += i;
    }

    [MethodImpl(MethodImplOptions.NoInlining)]
    public static void Single(int rounds)
    {
        for (int i = 0; i < rounds; i++)
            Generics.Sink += i;
    }
}

// Overloads whose spelling is easy to get wrong.
struct Odd
{
    [MethodImpl(MethodImplOptions.NoInlining)]
    public static explicit operator int(Odd odd) => Generics.Spin();

    [MethodImpl(MethodImplOptions.NoInlining)]
    public static explicit operator long(Odd odd) => Generics.Spin();

    [MethodImpl(MethodImplOptions.NoInlining)]
    public static void Take(List<int>.Enumerator foreign) => Generics.Spin();

    [MethodImpl(MethodImplOptions.NoInlining)]
    public static void Take(Inner own, char letter, nuint size) => Generics.Spin();

    public class Inner
    {
    }
}

class Generics
{
    public static volatile int Sink;

    public static int Spin()
    {
        for (int i = 0; i < 100000; i++)
            Sink += i;
        return Sink;
    }

    static void Run<T>()
    {
        Box<T>.Work(100000);
        Box<T>.Work(null);
        Box<T>.Single(100000);
    }

    static void Main(string[] arguments)
    {
        var process = Process.GetCurrentProcess();
        double end = process.TotalProcessorTime.TotalSeconds + double.Parse(arguments[0]);
        for (; process.TotalProcessorTime.TotalSeconds < end; process.Refresh())
            for (int i = 0; i < 5; i++)
            {
                Run<int>();
                Run<string>();
                Run<(long, string)>();
                Sink += (int)new Odd() + (int)(long)new Odd();
                Odd.Take(default);
                Odd.Take(null, 'a', 0);
            }
    }
}
