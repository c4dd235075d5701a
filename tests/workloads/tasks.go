// Goroutines that wait in known places.
//
//	tasks parked N  N goroutines in one place, and one in each kind of wait. A line of input
//	                prints Go's own goroutine profile.
//	tasks crowd N   The N alone, while main computes.
//	tasks turns N   N goroutines that sleep in short() and long() by turns. A line of input prints
//	                how long they have spent in each.
//	tasks busy N    N pairs that hand each other a token as fast as they can, through two chains of
//	                calls, while their stacks grow and shrink.
package main

import (
	"bufio"
	"bytes"
	"fmt"
	"net"
	"os"
	"runtime"
	"runtime/pprof"
	"strconv"
	"sync"
	"sync/atomic"
	"time"
	"unsafe"
)

var never = make(chan int)

//go:noinline
func member() { <-never }

//go:noinline
func sender() { make(chan int) <- 1 }

//go:noinline
func chooser() {
	select {
	case <-never:
	case <-make(chan int):
	}
}

func inlined() { time.Sleep(time.Hour) }

//go:noinline
func sleeper() { inlined() }

//go:noinline
func locker(held *sync.Mutex) { held.Lock() }

//go:noinline
func joiner(group *sync.WaitGroup) { group.Wait() }

//go:noinline
func listener(socket net.Listener) { socket.Accept() }

//go:noinline
func descend(depth int) int {
	if depth == 0 {
		return <-never
	}
	return descend(depth-1) + 1
}

//go:noinline
func faulter(nowhere *int) {
	defer func() { <-never }()
	*nowhere = 1
}

func awaitParking() {
	for {
		var text bytes.Buffer
		pprof.Lookup("goroutine").WriteTo(&text, 2)
		if bytes.Count(text.Bytes(), []byte(" [runn"))+bytes.Count(text.Bytes(), []byte(" [syscall")) == 1 {
			return
		}
		time.Sleep(time.Millisecond)
	}
}

func parkEachKind() {
	var held sync.Mutex
	var group sync.WaitGroup
	held.Lock()
	group.Add(1)
	socket, _ := net.Listen("tcp", "127.0.0.1:0")
	go sender()
	go chooser()
	go sleeper()
	go locker(&held)
	go joiner(&group)
	go listener(socket)
	go descend(40)
	go faulter(nil)
}

// These two have frames of one size, so only the stack's contents tell them apart.
//
//go:noinline
func short() { time.Sleep(7 * time.Millisecond) }

//go:noinline
func long() { time.Sleep(23 * time.Millisecond) }

var inShort, inLong int64

func takeTurns() {
	for {
		start := time.Now()
		short()
		middle := time.Now()
		long()
		atomic.AddInt64(&inShort, int64(middle.Sub(start)))
		atomic.AddInt64(&inLong, int64(time.Since(middle)))
	}
}

//go:noinline
func a1(token chan int) { <-token }

//go:noinline
func a0(token chan int) { a1(token) }

//go:noinline
func b1(token chan int) { token <- 1 }

//go:noinline
func b0(token chan int) { b1(token) }

//go:noinline
func grow(depth int) byte {
	var room [256]byte
	if depth > 0 {
		room[depth] = grow(depth - 1)
	}
	return room[depth/2]
}

func player(token chan int, serves bool) {
	if serves {
		b0(token)
	}
	for turn := 0; ; turn++ {
		a0(token)
		b0(token)
		if turn%4096 == 0 {
			grow(100)
		}
	}
}

func main() {
	mode := os.Args[1]
	count, _ := strconv.Atoi(os.Args[2])
	for i := 0; i < count; i++ {
		switch mode {
		case "turns":
			go takeTurns()
		case "busy":
			token := make(chan int)
			go player(token, true)
			go player(token, false)
		default:
			go member()
		}
	}
	if mode == "parked" {
		parkEachKind()
	}
	if mode == "parked" || mode == "crowd" {
		awaitParking()
	}
	fmt.Printf("ready %#x\n", uintptr(unsafe.Pointer(&count)))
	for mode == "crowd" {
		grow(10)
	}
	for mode == "busy" {
		time.Sleep(20 * time.Millisecond)
		runtime.GC()
	}
	for input := bufio.NewScanner(os.Stdin); input.Scan(); fmt.Println("done") {
		if mode == "turns" {
			fmt.Println(atomic.LoadInt64(&inShort), atomic.LoadInt64(&inLong))
		} else {
			pprof.Lookup("goroutine").WriteTo(os.Stdout, 2)
		}
	}
}
