// go_inlined SECONDS: computes in two inlined calls. Without an argument, it panics.
package main

import (
	"os"
	"strconv"
	"syscall"
)

func inner(x uint64) uint64 {
	for i := 0; i < 100000; i++ {
		x = x*6364136223846793005 + 1
	}
	return x
}

func outer(x uint64) uint64 {
	return inner(x) + 1
}

//go:noinline
func work(x uint64) uint64 {
	return outer(x) + 1
}

func main() {
	seconds, _ := strconv.ParseFloat(os.Args[1], 64)
	var usage syscall.Rusage
	for x := uint64(0); float64(usage.Utime.Nano()+usage.Stime.Nano()) < seconds*1e9; {
		x = work(x)
		syscall.Getrusage(syscall.RUSAGE_SELF, &usage)
	}
}
