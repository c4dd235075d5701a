// go_traceback SECONDS: prints the callers of spin as Go sees them, innermost first, and computes
// in it. Two of them are inlined.
package main

import (
	"fmt"
	"os"
	"path"
	"runtime"
	"strconv"
	"syscall"
)

//go:noinline
func printCallers() {
	addresses := make([]uintptr, 16)
	frames := runtime.CallersFrames(addresses[:runtime.Callers(3, addresses)])
	for more := true; more; {
		var frame runtime.Frame
		frame, more = frames.Next()
		fmt.Printf("%s %s:%d\n", frame.Function, path.Base(frame.File), frame.Line)
	}
}

//go:noinline
func spin(seconds float64) {
	printCallers()
	var usage syscall.Rusage
	for float64(usage.Utime.Nano()+usage.Stime.Nano()) < seconds*1e9 {
		syscall.Getrusage(syscall.RUSAGE_SELF, &usage)
	}
}

func inner(seconds float64) {
	spin(seconds)
}

func outer(seconds float64) {
	inner(seconds)
}

func main() {
	seconds, _ := strconv.ParseFloat(os.Args[1], 64)
	outer(seconds)
}
