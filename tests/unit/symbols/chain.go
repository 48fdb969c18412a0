// Reaches getppid, where the tests stop it.
package main

import (
	"runtime"
	"syscall"
)

var sink int

// Only the first thread is traced.
func init() { runtime.LockOSThread() }

//go:noinline
func leaf() {
	sink += syscall.Getppid() /* @leaf */
}

func inlined() {
	leaf() /* @inlined */
}

func main() {
	inlined() /* @main */
}
