// Tests that never end. Each line that a report must name ends in a comment that says so.
package hang

import (
	"sync"
	"testing"
	"time"
)

// Small enough to be inlined.
func receive(results chan int) int {
	return <-results // receive
}

func work(lock *sync.Mutex, results chan int) {
	lock.Lock() // work
	results <- 1
}

func TestPasses(t *testing.T) {}

func TestDeadlock(t *testing.T) {
	var lock sync.Mutex
	results := make(chan int)
	lock.Lock()
	for i := 0; i < 7; i++ {
		go work(&lock, results) // start
	}
	go time.Sleep(time.Hour)
	t.Run("inner", func(t *testing.T) {
		t.Log(receive(results)) // test
	})
}

var spins int

func TestLoop(t *testing.T) {
	for ; spins >= 0; spins = spins&0xff + 1 { // loop
	}
}
