// As late.js. Raw calls keep the poller from starting early.
package main

import (
	"net"
	"syscall"
)

func sayAndWait(line string) {
	syscall.Write(1, []byte(line+"\n"))
	syscall.Read(0, make([]byte, 1))
}

func main() {
	sayAndWait("ready")
	listener, _ := net.Listen("tcp", "127.0.0.1:0")
	listener.Close()
	sayAndWait("done")
	syscall.EpollCreate1(syscall.EPOLL_CLOEXEC)
	syscall.Pipe2(make([]int, 2), syscall.O_CLOEXEC|syscall.O_NONBLOCK)
	sayAndWait("done")
}
