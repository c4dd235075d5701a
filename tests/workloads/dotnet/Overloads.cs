// Overloads SECONDS: Work(int) runs for about that long, and its overload twice as long.
using System;
using System.Collections.Generic;
using System.Diagnostics;
using System.Runtime.CompilerServices;

class Overloads
{
    static volatile int sink;

    [MethodImpl(MethodImplOptions.NoInlining)]
    static void Work(int rounds)
    {
        for (int i = 0; i < rounds; i++)
            sink += i;
    }

    [MethodImpl(MethodImplOptions.NoInlining)]
    static void Work(List<string> names, ref double[,] grid)
    {
        for (int i = 0; i < 400000; i++)
            sink += i;
    }

    static void Main(string[] arguments)
    {
        double[,] grid = null;
        var process = Process.GetCurrentProcess();
        double end = process.TotalProcessorTime.TotalSeconds + 3 * double.Parse(arguments[0]);
        for (; process.TotalProcessorTime.TotalSeconds < end; process.Refresh())
            for (int i = 0; i < 20; i++)
            {
                Work(200000);
                Work(null, ref grid);
            }
    }
}
