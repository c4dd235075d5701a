// hot_calls: spends its time in three calls that the compiler improves only if a profile shows them:
// of a long function, of a long generic one, and through an interface.
package main

import "os"

type shape interface{ area(n uint32) uint32 }

type square struct{ side, border uint32 }

type circle struct{ radius uint32 }

//go:noinline
func (c *circle) area(n uint32) uint32 { return 3 * c.radius * n }

// An interface calls this through a wrapper that the compiler makes, (*square).area.
func (s square) area(n uint32) uint32 {
	for i := 0; i < 50; i++ {
		n = n*s.side + s.border
	}
	return n
}

func mix(n uint32) uint32 {
	for i := 0; i < 10; i++ {
		n = (n^n<<13)*3 + (n^n>>17)*5 + (n^n<<5)*7 + (n^n>>3)*9
		n = (n^n<<11)*3 + (n^n>>19)*5 + (n^n<<7)*7 + (n^n>>9)*9
		n = (n^n<<2)*3 + (n^n>>4)*5 + (n^n<<6)*7 + (n^n>>8)*9
	}
	return n
}

func fold[T uint32 | uint64](n T) T {
	for i := 0; i < 10; i++ {
		n = (n^n<<13)*3 + (n^n>>17)*5 + (n^n<<5)*7 + (n^n>>3)*9
		n = (n^n<<11)*3 + (n^n>>19)*5 + (n^n<<7)*7 + (n^n>>9)*9
		n = (n^n<<2)*3 + (n^n>>4)*5 + (n^n<<6)*7 + (n^n>>8)*9
	}
	return n
}

//go:noinline
func work(s shape, rounds int) (n uint32) {
	for i := 0; i < rounds; i++ {
		n += s.area(n)
		n += mix(n)
		n += fold(n)
	}
	return n
}

func main() {
	if work(&circle{2}, 1)+work(square{3, 1}, 1500000) == 1 {
		os.Exit(1)
	}
}
