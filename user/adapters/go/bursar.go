// Package bursar checks that a test gives back what it took, when `go test` runs under
// `bursar run`.
//
//	func TestServer(t *testing.T) {
//		bursar.Check(t, bursar.CPU(2*time.Second))
//		...
//	}
//
// Goroutines move between threads, so a check covers the whole process. Checks that overlap, as
// in parallel tests, are judged together when the last of them ends, and its message names them all.
package bursar

import (
	"context"
	"fmt"
	"os"
	"strings"
	"sync"
	"testing"
	"time"
)

// bursar keeps less of a name; one from a table's row can be longer than a request.
const nameMost = 4096

// An Option changes what Check asks for.
type Option func(*check)

type gauge struct {
	name      string
	read      func() int64
	tolerance int64
	collects  bool // reading it runs finalizers, so it waits until the fds have been judged
}

type check struct {
	name, id string
	link     *link
	options  []string
	gauges   []gauge
	before   map[string]string
	// The run has --leaks=none, which goes for goroutines too.
	unchecked bool
}

// Set passes any option of a span by its long name, such as Set("ignore", "path=*.log").
func Set(name, value string) Option {
	return func(c *check) { c.options = append(c.options, field(name, value)) }
}

func duration(name string, d time.Duration) Option {
	return Set(name, fmt.Sprintf("%dns", d.Nanoseconds()))
}

// CPU fails the test if the process uses more CPU time than this, scaled under -race.
func CPU(limit time.Duration) Option { return duration("cpu", limit) }

// Settle is how long teardown may take, not counting time spent waiting for a CPU.
func Settle(limit time.Duration) Option { return duration("settle", limit) }

// Window declares a wall-clock window that the test depends on, for `bursar census`.
func Window(window time.Duration) Option { return duration("window", window) }

// Kill has bursar end the process, showing the stack, as soon as it passes a budget.
func Kill() Option { return Set("enforce", "kill") }

// Gauge fails the test if read ends more than tolerance above where it began.
func Gauge(name string, read func() int64, tolerance int64) Option {
	return func(c *check) { c.gauges = append(c.gauges, gauge{name, read, tolerance, false}) }
}

// Heap fails the test if the live heap, after a forced collection, grows by more than tolerance bytes.
func Heap(tolerance int64) Option {
	return func(c *check) { c.gauges = append(c.gauges, gauge{"heap", liveHeap, tolerance, true}) }
}

// open holds the checks under way. They count goroutines against one shared set, so that their
// gauges compare, and an old goroutine that ends does not hide a new one.
var open struct {
	sync.Mutex
	checks []*check
	before map[string]string
}

// Check fails the test if it leaves an fd, a child, a shared mapping or a goroutine behind. Call it
// first, but after t.Parallel: it judges in a cleanup, once all later cleanups have run.
//
// Outside a run the check shows as a skipped subtest, or fails if BURSAR_REQUIRE is set.
func Check(t testing.TB, options ...Option) {
	t.Helper()
	address := findSocket()
	if address == "" {
		skip(t)
		return
	}
	// The runtime starts OS threads as it sees fit, and keeps them. Goroutines stand in for them.
	c := &check{name: t.Name(), options: []string{"default-leaks=fds,procs,maps", "enforce=report"}}
	for _, option := range options {
		option(c)
	}
	if err := c.begin(address); err != nil {
		t.Fatalf("bursar: %v", err)
	}
	t.Cleanup(func() {
		t.Helper()
		c.judge(t)
	})
}

func skip(t testing.TB) {
	t.Helper()
	const reason = "bursar: not checked, because this is not under `bursar run`"
	if require := os.Getenv("BURSAR_REQUIRE"); require != "" && require != "0" {
		t.Fatal(reason + ", and BURSAR_REQUIRE is set")
	}
	if test, ok := t.(*testing.T); ok {
		test.Run("bursar", func(t *testing.T) { t.Skip(reason) })
	} else {
		t.Log(reason)
	}
}

func (c *check) measure(all bool) (fields []string) {
	for _, g := range c.gauges {
		if all || !g.collects {
			fields = append(fields, field("gauge", fmt.Sprintf("%s:%d:%d", g.name, g.read(), g.tolerance)))
		}
	}
	return fields
}

func (c *check) begin(address string) (err error) {
	open.Lock()
	defer open.Unlock()
	c.before = goroutines()
	if len(open.checks) == 0 {
		open.before = c.before
	}
	shared := open.before
	Gauge("goroutines", func() int64 {
		if c.unchecked {
			return 0
		}
		return int64(len(goroutinesSince(shared)))
	}, 0)(c)

	fields := append(c.options, field("name", fmt.Sprintf("%.*s", nameMost, c.name)))
	for _, outer := range open.checks {
		if strings.HasPrefix(c.name, outer.name+"/") {
			fields = append(fields, field("inside", outer.id))
		}
	}
	if c.link, err = dial(address); err != nil {
		return err
	}
	reply, err := c.link.call("begin", append(fields, c.measure(true)...)...)
	if err != nil {
		c.link.file.Close()
		return err
	}
	c.id, c.unchecked = reply["id"], reply["unchecked"] != ""
	open.checks = append(open.checks, c)
	return nil
}

func (c *check) end(t testing.TB) (reply map[string]string, err error) {
	defer c.forget()
	defer holdCollector()()
	for again := true; again && err == nil; again = reply["again"] != "" {
		fields := c.measure(reply["measure"] != "")
		if t.Failed() {
			fields = append(fields, "status=1")
		} else if t.Skipped() {
			fields = append(fields, "skipped")
		}
		reply, err = c.link.call("end", fields...)
	}
	return reply, err
}

func (c *check) forget() {
	c.link.file.Close()
	open.Lock()
	defer open.Unlock()
	for i, other := range open.checks {
		if other == c {
			open.checks = append(open.checks[:i], open.checks[i+1:]...)
			return
		}
	}
}

func (c *check) judge(t testing.TB) {
	t.Helper()
	reply, err := c.end(t)
	switch verdict := reply["verdict"]; {
	case err != nil:
		t.Errorf("bursar: %v", err)
	case verdict == "deferred":
		t.Log(reply["text"])
	case verdict == "ok" && reply["warned"] != "":
		t.Log(reply["text"] + strings.Join(goroutinesSince(c.before), "\n\n"))
	case verdict != "ok" && verdict != "failed":
		t.Error(reply["text"] + strings.Join(goroutinesSince(c.before), "\n\n"))
	}
}

// Context ends with the test, or a margin before the deadline of `go test -timeout`: 30 s or a
// quarter of the time left, whichever is less. Work that hangs then fails under its test's name,
// and cleanups still run.
func Context(t *testing.T) context.Context {
	ctx, cancel := context.WithCancel(context.Background())
	t.Cleanup(cancel)
	if deadline, ok := t.Deadline(); ok {
		margin := time.Until(deadline) / 4
		if margin > 30*time.Second {
			margin = 30 * time.Second
		}
		ctx, cancel = context.WithDeadline(ctx, deadline.Add(-margin))
		t.Cleanup(cancel)
	}
	return ctx
}
