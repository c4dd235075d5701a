// Three threads wait. After a line of input, the main goroutine panics and dumps core.
package main

import (
	"fmt"
	"runtime/debug"
	"sync"
	"syscall"
)

//go:noinline
func wait(started *sync.WaitGroup) {
	started.Done()
	for {
		syscall.Pause()
	}
}

//go:noinline
func fail() {
	panic("on purpose")
}

func main() {
	debug.SetTraceback("crash")
	var started sync.WaitGroup
	started.Add(3)
	for i := 0; i < 3; i++ {
		go wait(&started)
	}
	started.Wait()
	fmt.Println("ready")
	fmt.Scanln()
	fail()
}
