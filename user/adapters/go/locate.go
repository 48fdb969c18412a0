package bursar

import (
	"fmt"
	"os"
	"strings"
	"sync"
)

const runsFolder = "/run/bursar-runs/"

var above struct {
	sync.Once
	address string
}

// findSocket gives the socket of the run above, or else the agent's, or else "".
func findSocket() string {
	if address := os.Getenv("BURSAR_SOCKET"); address != "" {
		return address
	}
	above.Do(func() {
		address, searchedAll := askAncestors()
		if address == "" {
			address = askRuns(searchedAll)
		}
		above.address = address
	})
	if above.address != "" {
		return above.address
	}
	agent := os.Getenv("BURSAR_AGENT")
	if agent == "" {
		agent = "/run/bursar/agent.sock"
	}
	if _, err := os.Stat(agent); err != nil {
		return ""
	}
	return agent
}

// askAncestors gives the address on the command line of the run's guardian, which stays an
// ancestor of every member.
func askAncestors() (address string, searchedAll bool) {
	for process := "self"; process != "0"; {
		bytes, _ := os.ReadFile("/proc/" + process + "/stat")
		stat := string(bytes)
		if strings.Contains(stat, " (bursar-guard) ") {
			bytes, _ = os.ReadFile("/proc/" + process + "/cmdline")
			line, _, _ := strings.Cut(string(bytes), "\x00")
			_, address, _ = strings.Cut(line, " ")
			return address, false
		}
		fields := strings.Fields(stat[strings.LastIndex(stat, ")")+1:])
		if len(fields) < 2 {
			return "", false
		}
		process = fields[1]
	}
	return "", true
}

// askRuns gives the innermost run that has us as a member. Names sort by when their runs began.
func askRuns(otherNamespacesOnly bool) string {
	var own uint64
	if otherNamespacesOnly {
		own = pidNamespace()
	}
	entries, _ := os.ReadDir(runsFolder)
	for i := len(entries) - 1; i >= 0; i-- {
		name := entries[i].Name()
		if !strings.HasSuffix(name, fmt.Sprint("-", own)) && hasUsAsMember(runsFolder+name) {
			return "@" + name
		}
	}
	return ""
}

func hasUsAsMember(address string) bool {
	l, err := dial(address)
	if err != nil {
		return false
	}
	defer l.file.Close()
	// A run that is stopped does not answer.
	l.setTimeout(5)
	_, err = l.call("hello")
	return err == nil
}
