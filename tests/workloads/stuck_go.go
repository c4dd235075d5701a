// A goroutine with a thread of its own waits for a Mutex that the main one holds.
package main

import (
	"fmt"
	"runtime"
	"sync"
)

func main() {
	var lock sync.Mutex
	lock.Lock()
	started := make(chan bool)
	go func() {
		runtime.LockOSThread()
		started <- true
		lock.Lock()
	}()
	<-started
	fmt.Println("ready")
	fmt.Scanln()
}
