// Alike SECONDS: runs two pairs of overloads that the runtime's events spell alike, and two
// instances of one generic method.
using System.Diagnostics;
using System.Runtime.CompilerServices;

class Left
{
    public class Inner
    {
    }
}

class Right
{
    public class Inner
    {
    }
}

class Alike
{
    static volatile int sink;

    [MethodImpl(MethodImplOptions.NoInlining)]
    static void Spin()
    {
        for (int i = 0; i < 100000; i++)
            sink += i;
    }

    [MethodImpl(MethodImplOptions.NoInlining)]
    static int Take(Left.Inner inner) { Spin(); return 1; }

    [MethodImpl(MethodImplOptions.NoInlining)]
    static int Take(Right.Inner inner) { Spin(); return 2; }

    [MethodImpl(MethodImplOptions.NoInlining)]
    static int Run() { Spin(); return 3; }

    [MethodImpl(MethodImplOptions.NoInlining)]
    static int Run<T>() { Spin(); return 4; }

    [MethodImpl(MethodImplOptions.NoInlining)]
    static int Single<T>() { Spin(); return 5; }

    static void Main(string[] arguments)
    {
        var process = Process.GetCurrentProcess();
        double end = process.TotalProcessorTime.TotalSeconds + double.Parse(arguments[0]);
        for (; process.TotalProcessorTime.TotalSeconds < end; process.Refresh())
            for (int i = 0; i < 20; i++)
                sink += Take(new Left.Inner()) + Take(new Right.Inner()) + Run() + Run<int>() +
                        Single<int>() + Single<double>();
    }
}
