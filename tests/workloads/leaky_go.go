// Leaks one fd from a Go function. It is built without symbols, as `go test` builds.
package main

import "syscall"

//go:noinline
func openJournal() {
	if _, err := syscall.Open("/dev/null", syscall.O_RDONLY, 0); err != nil {
		panic(err)
	}
}

func main() {
	openJournal()
}
