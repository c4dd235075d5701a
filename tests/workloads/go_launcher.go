// Runs its arguments as a command, if it has any.
package main

import "os"

func main() {
	if len(os.Args) < 2 {
		return
	}
	files := []*os.File{os.Stdin, os.Stdout, os.Stderr}
	child, err := os.StartProcess(os.Args[1], os.Args[1:], &os.ProcAttr{Files: files})
	if err != nil {
		panic(err)
	}
	if state, _ := child.Wait(); !state.Success() {
		os.Exit(1)
	}
}
