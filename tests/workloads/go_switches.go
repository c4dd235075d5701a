// go_switches SECONDS JOB...: gives each job that much CPU time. Each changes stacks in its own way.
package main

/*
#include <unistd.h>

void fromC(int depth);

static __attribute__((noinline)) void cWork(int turns) {
	for (volatile int i = 0; i < turns; i++)
		continue;
}

static __attribute__((noinline)) void cWorkAfterwards(void) {
	for (volatile int i = 0; i < 60000; i++)
		continue;
}

static __attribute__((noinline)) void cCallsBack(int depth) {
	fromC(depth);
	if (depth == 2)
		cWorkAfterwards();
	__asm__ volatile("");
}

static __attribute__((noinline)) void cWaits(void) {
	for (write(STDOUT_FILENO, "waiting\n", 8);;)
		pause();
}
*/
import "C"

import (
	"os"
	"runtime"
	"strconv"
	"syscall"
	"time"
)

var nowhere *[4]int

// morestack
//
//go:noinline
func grow() {
	done := make(chan int)
	go func() { done <- deep(300) }()
	<-done
}

// systemstack
//
//go:noinline
func readStatistics() {
	var statistics runtime.MemStats
	for i := 0; i < 20; i++ {
		runtime.ReadMemStats(&statistics)
	}
}

// The vDSO
//
//go:noinline
func readClock() {
	for i := 0; i < 2000; i++ {
		time.Now()
	}
}

// asmcgocall
//
//go:noinline
func callC() {
	for i := 0; i < 500; i++ {
		C.cWork(100)
	}
}

//go:noinline
func goWork() {
	x := 1
	for i := 0; i < 100000; i++ {
		x = x*31 + i
	}
	runtime.KeepAlive(x)
}

// The innermost call moves its goroutine's stack from under the C frames.
//
//export fromC
func fromC(depth C.int) {
	if depth > 1 {
		C.cCallsBack(depth - 1)
		return
	}
	deep(20)
	goWork()
}

// cgocallback
//
//go:noinline
func callBack() {
	done := make(chan bool)
	go func() {
		C.cCallsBack(2)
		done <- true
	}()
	<-done
}

// Faults in its first instruction.
//
//go:noinline
func load(from *[4]int) int {
	return from[0]
}

// sigtramp and sigpanic
//
//go:noinline
func fault() {
	defer func() { recover() }()
	load(nowhere)
}

//go:noinline
func faults() {
	for i := 0; i < 50; i++ {
		fault()
	}
}

// mcall
//
//go:noinline
func yield() {
	for i := 0; i < 1000; i++ {
		runtime.Gosched()
	}
}

//go:noinline
func waitInC() {
	C.cWaits()
}

func cpuSeconds() float64 {
	var usage syscall.Rusage
	syscall.Getrusage(syscall.RUSAGE_SELF, &usage)
	return float64(usage.Utime.Nano()+usage.Stime.Nano()) / 1e9
}

func main() {
	jobs := map[string]func(){"grow": grow, "statistics": readStatistics, "clock": readClock,
		"c": callC, "callback": callBack, "fault": faults, "yield": yield, "wait": waitInC}
	seconds, _ := strconv.ParseFloat(os.Args[1], 64)
	for _, name := range os.Args[2:] {
		for end := cpuSeconds() + seconds; cpuSeconds() < end; {
			jobs[name]()
		}
	}
}
