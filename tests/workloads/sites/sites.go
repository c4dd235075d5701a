// Waits in system calls through the standard library. Prints "ready" before the last of them.
package main

import (
	"bufio"
	"fmt"
	"os"
	"syscall"
)

//go:noinline
func nap() {
	for {
		syscall.Nanosleep(&syscall.Timespec{Sec: 3600}, nil)
	}
}

//go:noinline
func awaitInput() {
	bufio.NewReader(os.Stdin).ReadString('\n')
}

func main() {
	go nap()
	fmt.Println("ready")
	awaitInput()
}
