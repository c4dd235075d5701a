// Allocates from C's heap: straight from Go, in C code, and under a callback that has moved its
// goroutine's stack. It does so on the main thread and on another.
package main

/*
#include <stdlib.h>

extern void fromC(void);

static __attribute__((noinline)) void cAllocates(void)
{
	void *volatile block = malloc(3 << 20);
	free(block);
}

static __attribute__((noinline)) void cCallsBack(void)
{
	fromC();
	__asm__ volatile("");
}
*/
import "C"

import "runtime"

func init() { runtime.LockOSThread() }

//go:noinline
func allocates() {
	block := C.malloc(2 << 20)
	C.free(block)
}

//go:noinline
func callsC() { C.cAllocates() }

//go:noinline
func deep(depth int) {
	if depth > 0 {
		deep(depth - 1)
	} else {
		block := C.malloc(4 << 20)
		C.free(block)
	}
}

//export fromC
func fromC() { deep(500) }

//go:noinline
func work() {
	allocates()
	callsC()
	C.cCallsBack()
}

func main() {
	work()
	done := make(chan bool)
	go func() {
		work()
		done <- true
	}()
	<-done
}
