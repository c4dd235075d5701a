// Installs a filter that kills for process_vm_readv, and then allocates from C's heap.
package main

// #include <stdlib.h>
import "C"

import (
	"os"
	"runtime"
	"syscall"
	"unsafe"
)

const (
	sysProcessVMReadv, sysSeccomp = 310, 317
	setNoNewPrivs, setModeFilter  = 38, 1
	killProcess, allow            = 0x80000000, 0x7fff0000
)

func main() {
	runtime.LockOSThread()
	code := []syscall.SockFilter{
		{Code: syscall.BPF_LD | syscall.BPF_W | syscall.BPF_ABS},
		{Code: syscall.BPF_JMP | syscall.BPF_JEQ, K: sysProcessVMReadv, Jf: 1},
		{Code: syscall.BPF_RET, K: killProcess},
		{Code: syscall.BPF_RET, K: allow},
	}
	filter := syscall.SockFprog{Len: uint16(len(code)), Filter: &code[0]}
	syscall.RawSyscall(syscall.SYS_PRCTL, setNoNewPrivs, 1, 0)
	_, _, err := syscall.RawSyscall(sysSeccomp, setModeFilter, 0, uintptr(unsafe.Pointer(&filter)))
	if err != 0 {
		os.Exit(1)
	}
	C.free(C.malloc(2 << 20))
	os.Stdout.WriteString("done\n")
}
