// go_reused_stack SECONDS: C works for that long under main.outer and main.inner. Before that, its
// callback has moved the goroutine's stack, and another goroutine has taken the old one. That one
// waits under main.otherOuter and main.otherInner, whose frames lie just where the first two did.
package main

/*
#include <time.h>

void moveStack(void);

static __attribute__((noinline)) void workInC(double seconds)
{
	moveStack();
	for (clock_t end = clock() + seconds * CLOCKS_PER_SEC; clock() < end;)
		for (volatile int i = 0; i < 100000; i++)
			;
}
*/
import "C"

import (
	"os"
	"runtime"
	"runtime/debug"
	"strconv"
)

var (
	never   bool
	seconds float64
	sink    byte
	steps   = make(chan bool)
)

//go:noinline
func touch(room []byte) { sink += room[len(room)/2] }

// The next two grow the stack, and write nothing to it.
//
//go:noinline
func reserve() {
	if never {
		var room [12000]byte
		touch(room[:])
	}
}

//go:noinline
func reserveMore() {
	if never {
		var room [60000]byte
		touch(room[:])
	}
}

//export moveStack
func moveStack() {
	reserveMore()
	go func() { reserve(); otherOuter() }()
	<-steps
}

//go:noinline
func inner() {
	var room [4000]byte
	touch(room[:])
	C.workInC(C.double(seconds))
	os.Exit(0)
}

//go:noinline
func otherInner() {
	steps <- true
	select {}
}

//go:noinline
func outer() { inner(); sink++ }

//go:noinline
func otherOuter() { otherInner(); sink++ }

func main() {
	seconds, _ = strconv.ParseFloat(os.Args[1], 64)
	runtime.GOMAXPROCS(1)
	debug.SetGCPercent(-1)
	go func() { reserve(); outer() }()
	select {}
}
