// A goroutine that parks in Go code which C has called.
package main

/*
void park(void);

__attribute__((noinline, weak)) int through_c(void) {
	park();
	return 1;
}
*/
import "C"

import (
	"fmt"
	"os"
)

var arrived = make(chan int)

//export park
func park() {
	close(arrived)
	<-make(chan int)
}

//go:noinline
func enter() { C.through_c() }

func main() {
	go enter()
	<-arrived
	fmt.Println("ready")
	os.Stdin.Read(make([]byte, 1))
}
