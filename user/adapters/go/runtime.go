package bursar

import (
	"runtime"
	"runtime/debug"
	"strings"
	"sync"
)

// Goroutines that the testing package and the runtime start for themselves.
var notTheTests = []string{
	"\ncreated by testing.",
	"\ncreated by runtime.",
	"\ncreated by os/signal.Notify",
}

// goroutines maps the id of each goroutine that a test may have started to its stack.
func goroutines() map[string]string {
	dump := make([]byte, 64<<10)
	length := runtime.Stack(dump, true)
	for ; length == len(dump); length = runtime.Stack(dump, true) {
		dump = make([]byte, 4*len(dump))
	}
	found := map[string]string{}
next:
	for _, stack := range strings.Split(string(dump[:length]), "\n\n") {
		for _, creator := range notTheTests {
			if strings.Contains(stack, creator) {
				continue next
			}
		}
		if words := strings.SplitN(stack, " ", 3); len(words) == 3 {
			found[words[1]] = stack
		}
	}
	return found
}

func goroutinesSince(before map[string]string) (stacks []string) {
	for id, stack := range goroutines() {
		if _, old := before[id]; !old {
			stacks = append(stacks, stack)
		}
	}
	return stacks
}

func liveHeap() int64 {
	var stats runtime.MemStats
	// The second cycle frees what finalizers and sync.Pool kept through the first.
	runtime.GC()
	runtime.GC()
	runtime.ReadMemStats(&stats)
	return int64(stats.HeapAlloc)
}

var collector struct {
	sync.Mutex
	holds, percent int
}

// holdCollector keeps finalizers from closing a leaked file or socket before bursar has seen it.
func holdCollector() (release func()) {
	collector.Lock()
	defer collector.Unlock()
	if collector.holds++; collector.holds == 1 {
		collector.percent = debug.SetGCPercent(-1)
	}
	return func() {
		collector.Lock()
		defer collector.Unlock()
		if collector.holds--; collector.holds == 0 {
			debug.SetGCPercent(collector.percent)
		}
	}
}
