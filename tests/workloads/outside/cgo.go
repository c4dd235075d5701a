// Mixes Go and C: callbacks on C's threads, faults that Go recovers from, signals and a child.
// With ABORT set, its C code aborts at the end.
package main

/*
#include <pthread.h>
#include <stdlib.h>

void fromC(void);

static void *callBack(void *unused) {
	for (int i = 0; i < 200; i++) {
		void *volatile block = malloc(20000);
		fromC();
		free(block);
	}
	return NULL;
}

static void runThread(void) {
	pthread_t thread;
	pthread_create(&thread, NULL, callBack, NULL);
	pthread_join(thread, NULL);
}
*/
import "C"

import (
	"crypto/sha256"
	"fmt"
	"os"
	"os/exec"
	"os/signal"
	"runtime"
	"sync"
	"sync/atomic"
	"syscall"
)

var recovered int64
var nowhere *int

//export fromC
func fromC() {
	defer func() {
		if recover() != nil {
			atomic.AddInt64(&recovered, 1)
		}
	}()
	*nowhere = 1
}

func main() {
	var group sync.WaitGroup
	for i := 0; i < 8; i++ {
		group.Add(1)
		go func() {
			defer group.Done()
			C.runThread()
			runtime.GC()
		}()
	}
	var sum [32]byte
	for i := 0; i < 1000000; i++ {
		sum = sha256.Sum256(sum[:])
	}
	group.Wait()
	fmt.Printf("recovered %d, sum %x\n", recovered, sum)

	signals := make(chan os.Signal, 1)
	signal.Notify(signals, syscall.SIGUSR1)
	output, err := exec.Command("sh", "-c", "kill -USR1 $PPID; echo child").CombinedOutput()
	fmt.Println(<-signals, string(output), err)
	fmt.Println("finished")
	if os.Getenv("ABORT") != "" {
		C.abort()
	}
}
