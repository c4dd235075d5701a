// Grows Go's own heap by 64 MiB. With cgo, the runtime maps that through libc.
package main

import "C"

var kept [][]byte

//go:noinline
func grows() {
	for i := 0; i < 8; i++ {
		kept = append(kept, make([]byte, 8<<20))
	}
}

func main() { grows() }
