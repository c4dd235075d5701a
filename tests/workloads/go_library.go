// A shared library whose function `launch` runs the program in $PROGRAM.
package main

import "C"

import "os"

//export launch
func launch() {
	files := []*os.File{os.Stdin, os.Stdout, os.Stderr}
	child, err := os.StartProcess(os.Getenv("PROGRAM"), nil, &os.ProcAttr{Files: files})
	if err != nil {
		panic(err)
	}
	child.Wait()
}

func main() {}
