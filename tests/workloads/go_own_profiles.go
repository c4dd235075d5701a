// go_own_profiles: has Go's runtime write cpu.pprof, heap.pprof, block.pprof and goroutine.pprof.
package main

import (
	"context"
	"os"
	"runtime"
	"runtime/pprof"
	"syscall"
	"time"
)

var kept [][]byte

func mix(x uint64) uint64 { return x*6364136223846793005 + x>>29 }

//go:noinline
func compute(until int64) (x uint64) {
	var usage syscall.Rusage
	for usage.Utime.Nano()+usage.Stime.Nano() < until {
		for i := 0; i < 1000000; i++ {
			x = mix(x + 1)
		}
		syscall.Getrusage(syscall.RUSAGE_SELF, &usage)
	}
	return
}

//go:noinline
func allocate(keeps bool) {
	for i := 0; i < 100; i++ {
		kept = append(kept, make([]byte, 1<<16))
	}
	if !keeps {
		kept = nil
	}
}

func main() {
	runtime.MemProfileRate = 4096
	runtime.SetBlockProfileRate(1)
	file, _ := os.Create("cpu.pprof")
	pprof.StartCPUProfile(file)
	compute(1e8)
	pprof.Do(context.Background(), pprof.Labels("route", "/cart"), func(context.Context) { compute(25e7) })
	pprof.StopCPUProfile()

	allocate(false)
	allocate(true)
	for i := 0; i < 7; i++ {
		go func() { select {} }()
	}
	<-time.After(time.Millisecond)
	runtime.GC()
	for _, name := range []string{"heap", "block", "goroutine"} {
		file, _ := os.Create(name + ".pprof")
		pprof.Lookup(name).WriteTo(file, 0)
	}
}
