// chores [leak]: files, HTTP, subprocesses, threads, signals and timers, all put away.
package main

import (
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"os/signal"
	"os/user"
	"runtime"
	"strconv"
	"sync"
	"syscall"
	"time"
)

var planted net.Listener

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func useHTTP() {
	server := httptest.NewServer(http.FileServer(http.Dir(".")))
	defer server.Close()
	reply := must(server.Client().Get(server.URL))
	defer reply.Body.Close()
	must(io.ReadAll(reply.Body))
}

// Copying between TCP connections splices through a pool of pipes.
func useProxy() {
	listener := must(net.Listen("tcp", "127.0.0.1:0"))
	defer listener.Close()
	client := must(net.Dial("tcp", listener.Addr().String()))
	defer client.Close()
	peer := must(listener.Accept())
	defer peer.Close()
	must(client.Write([]byte("x")))
	must(io.CopyN(peer, peer, 1))
}

func useThreads() {
	var group sync.WaitGroup
	for i := 0; i < 16; i++ {
		group.Add(1)
		go func() {
			defer group.Done()
			runtime.LockOSThread()
			defer runtime.UnlockOSThread()
			<-time.After(10 * time.Millisecond)
		}()
	}
	group.Wait()
}

func bursar(arguments ...string) {
	command := exec.Command(os.Getenv("CHECK_WITH"), arguments...)
	if said, err := command.CombinedOutput(); err != nil {
		panic(string(said))
	}
}

func main() {
	signal.Notify(make(chan os.Signal, 1), syscall.SIGHUP)
	must(os.CreateTemp(".", "scratch")).Close()
	must(net.LookupHost("localhost"))
	must(user.Current())
	must(exec.Command("echo").Output())
	useHTTP()
	useProxy()
	if os.Getenv("CHECK_WITH") != "" {
		bursar("baseline", "--pid", strconv.Itoa(os.Getpid()), "--json", "baseline")
		defer bursar("check", "baseline", "--json", "report.json")
	}
	useThreads()
	if len(os.Args) > 1 {
		planted = must(net.Listen("unix", "planted"))
	}
}
