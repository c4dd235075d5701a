// go_profiled FILE: grows stacks and allocates for a second of CPU time, under Go's own profiler.
package main

import (
	"os"
	"runtime/pprof"
	"syscall"
)

var kept []*int

//go:noinline
func allocate() {
	for i := 0; i < 4; i++ {
		kept = make([]*int, 5000)
	}
}

func main() {
	file, _ := os.Create(os.Args[1])
	pprof.StartCPUProfile(file)
	defer pprof.StopCPUProfile()
	var usage syscall.Rusage
	for usage.Utime.Nano()+usage.Stime.Nano() < 1e9 {
		done := make(chan int)
		go func() { done <- deep(40) }()
		<-done
		allocate()
		syscall.Getrusage(syscall.RUSAGE_SELF, &usage)
	}
}
