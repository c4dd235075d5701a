// Built into the workloads that make a goroutine's stack grow.
package main

//go:noinline
func deep(n int) int {
	var pad [100]int
	pad[n%100] = n
	if n == 0 {
		return 0
	}
	return deep(n-1) + pad[3]
}
