// Tests with known outcomes, for tests/e2e/adapters.bats. Those named Leaks... should fail.
package example

import (
	"net"
	"os"
	"os/exec"
	"runtime"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"

	"bursar"
)

var (
	brief = bursar.Settle(100 * time.Millisecond)
	kept  [][]byte
)

func listen(t *testing.T) net.Listener {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	return listener
}

func spin(cpu time.Duration) {
	runtime.LockOSThread()
	defer runtime.UnlockOSThread()
	used := func() time.Duration {
		var usage syscall.Rusage
		_ = syscall.Getrusage(syscall.RUSAGE_THREAD, &usage)
		return time.Duration(usage.Utime.Nano() + usage.Stime.Nano())
	}
	for end := used() + cpu; used() < end; {
	}
}

func TestFirstUseOfTheRuntime(t *testing.T) {
	bursar.Check(t)
	listen(t).Close()
	if err := exec.Command("true").Run(); err != nil {
		t.Fatal(err)
	}
	var blocked sync.WaitGroup
	for i := 0; i < 16; i++ {
		blocked.Add(1)
		go func() {
			defer blocked.Done()
			_ = syscall.Nanosleep(&syscall.Timespec{Nsec: 20e6}, nil)
		}()
	}
	blocked.Wait()
}

func TestLeaksListener(t *testing.T) {
	bursar.Check(t, brief, bursar.Heap(1<<20))
	listen(t)
}

func TestLeaksGoroutine(t *testing.T) {
	bursar.Check(t, brief)
	go func() { select {} }()
}

func TestLeaksHeap(t *testing.T) {
	bursar.Check(t, brief, bursar.Heap(1<<20))
	kept = append(kept, make([]byte, 4<<20))
}

func TestLeaksCPU(t *testing.T) {
	bursar.Check(t, bursar.CPU(10*time.Millisecond))
	spin(300 * time.Millisecond)
}

func TestCleanAfterLeaks(t *testing.T) {
	bursar.Check(t, bursar.Heap(1<<20), bursar.CPU(time.Minute))
	defer listen(t).Close()
	t.Run("nested", func(t *testing.T) {
		bursar.Check(t)
		listen(t).Close()
	})
}

func TestOverlapping(t *testing.T) {
	bursar.Check(t)
	var inside sync.WaitGroup
	inside.Add(2)
	for name, hold := range map[string]time.Duration{"quick": 0, "slow": 300 * time.Millisecond} {
		hold := hold
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			bursar.Check(t, brief)
			inside.Done()
			inside.Wait()
			defer listen(t).Close()
			time.Sleep(50*time.Millisecond + hold)
		})
	}
}

func TestStarvedTeardown(t *testing.T) {
	bursar.Check(t, bursar.Settle(500*time.Millisecond))
	listener := listen(t)
	go func() {
		spin(150 * time.Millisecond)
		listener.Close()
	}()
}

func TestContext(t *testing.T) {
	if os.Getenv("AWAIT_DEADLINE") == "" {
		t.Skip()
	}
	<-bursar.Context(t).Done()
	t.Error("gave up in time")
}

var keptBySkipped *os.File

func TestSkipped(t *testing.T) {
	bursar.Check(t)
	keptBySkipped, _ = os.Open(os.DevNull)
	t.Skip()
}

func TestLongName(t *testing.T) {
	t.Run(strings.Repeat("é", 20000), func(t *testing.T) { bursar.Check(t) })
}
