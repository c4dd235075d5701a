// As divide.c.
package main

import (
	"os"
	"strconv"
)

//go:noinline
func divide(rounds, by uint64) uint64 {
	value := uint64(1)
	for ; rounds > 0; rounds-- {
		value = (value | 1<<63) / by // hot
	}
	return value
}

func main() {
	rounds, _ := strconv.ParseUint(os.Args[1], 10, 64)
	println(divide(rounds, uint64(len(os.Args)+1)))
}
