package bursar

import (
	"bufio"
	"fmt"
	"os"
	"syscall"
)

func connect(fd int, address string) (err error) {
	for err = syscall.EINTR; err == syscall.EINTR; {
		err = syscall.Connect(fd, &syscall.SockaddrUnix{Name: address})
	}
	return err
}

func dial(address string) (*link, error) {
	fd, err := syscall.Socket(syscall.AF_UNIX, syscall.SOCK_STREAM|syscall.SOCK_CLOEXEC, 0)
	if err != nil {
		return nil, fmt.Errorf("cannot make a socket: %w", err)
	}
	// Unlike an abstract name, a path crosses network namespaces.
	if address[0] != '@' || connect(fd, runsFolder+address[1:]) != nil {
		err = connect(fd, address)
	}
	if err != nil {
		syscall.Close(fd)
		return nil, fmt.Errorf("cannot reach bursar at %s (has the run ended, or is this "+
			"another network namespace?): %w", address, err)
	}
	file := os.NewFile(uintptr(fd), address)
	return &link{file, bufio.NewReader(file)}, nil
}

func (l *link) setTimeout(seconds int64) {
	timeout := syscall.NsecToTimeval(seconds * 1e9)
	_ = syscall.SetsockoptTimeval(int(l.file.Fd()), syscall.SOL_SOCKET, syscall.SO_RCVTIMEO, &timeout)
}

// pidNamespace is the inode number of our own, or 0.
func pidNamespace() uint64 {
	var own syscall.Stat_t
	_ = syscall.Stat("/proc/self/ns/pid", &own)
	return uint64(own.Ino)
}
