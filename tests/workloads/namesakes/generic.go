// Two instances of one generic function do the same amount of work.
package main

var sink [64]int

//go:noinline
func work[T int | float64](rounds T) {
	for i, count := 0, int(rounds); i < count; i++ {
		sink[i&63] += i
	}
}

func main() {
	work(100_000_000)
	work(100_000_000.0)
}
