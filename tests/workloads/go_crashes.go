// go_crashes WAY: ends, or recovers, in the way of that name.
package main

/*
#include <setjmp.h>
#include <signal.h>
#include <stdlib.h>
#include <pthread.h>

#define BUG static __attribute__((noipa)) void

BUG aborts(void) { abort(); }
BUG traps(void) { __builtin_trap(); }
BUG breaks(void) { __asm__ volatile("int3"); }
BUG writesNull(int *nowhere) { *nowhere = 1; }

static void *runThread(void *nowhere) {
	writesNull(nowhere);
	return NULL;
}

BUG faultsInThread(void) {
	pthread_t thread;
	pthread_create(&thread, NULL, runThread, NULL);
	pthread_join(thread, NULL);
}

static sigjmp_buf before;

static void jumpBack(int number) { siglongjmp(before, 1); }

// Go passes faults in C code on to a handler that was there before its own.
__attribute__((constructor)) static void guard(void) {
	if (getenv("GUARDED"))
		sigaction(SIGSEGV, &(struct sigaction){ .sa_handler = jumpBack, .sa_flags = SA_ONSTACK }, NULL);
}

BUG recovers(void) {
	if (!sigsetjmp(before, 1))
		writesNull(NULL);
}
*/
import "C"

import (
	"os"
	"os/signal"
	"syscall"
)

var nowhere *int

//go:noinline
func load(from *int) int { return *from }

//go:noinline
func store(to *int) { *to = 1 }

func recoverInGo() {
	defer func() { println(recover() != nil) }()
	load(nowhere)
}

func catchSignals() {
	caught := make(chan os.Signal, 1)
	signal.Notify(caught, syscall.SIGABRT, syscall.SIGQUIT)
	for _, number := range []syscall.Signal{syscall.SIGABRT, syscall.SIGQUIT} {
		syscall.Kill(os.Getpid(), number)
		println((<-caught).String())
	}
}

func main() {
	switch os.Args[1] {
	case "aborts":
		C.aborts()
	case "traps":
		C.traps()
	case "breaks":
		C.breaks()
	case "writesNull":
		C.writesNull(nil)
	case "faultsInThread":
		C.faultsInThread()
	case "main.load":
		load(nowhere)
	case "main.store":
		store(nowhere)
	case "recoverInC":
		C.recovers()
	case "recoverInGo":
		recoverInGo()
	case "catchSignals":
		catchSignals()
	}
}
