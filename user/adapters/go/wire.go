package bursar

import (
	"bufio"
	"errors"
	"fmt"
	"net/url"
	"os"
	"strings"
)

// link is one connection to bursar. It is a plain blocking socket, so that checking a test does
// not itself start the runtime's poller.
type link struct {
	file   *os.File
	reader *bufio.Reader
}

func field(key string, value interface{}) string {
	return key + "=" + url.PathEscape(fmt.Sprint(value))
}

func (l *link) call(verb string, fields ...string) (map[string]string, error) {
	// A server that turned us away has left its reason to be read, so a failed write is not the news.
	_, _ = fmt.Fprintln(l.file, verb, strings.Join(fields, " "))
	line, err := l.reader.ReadString('\n')
	if err != nil {
		return nil, fmt.Errorf("bursar closed the connection: %w", err)
	}
	words := strings.Split(strings.TrimSuffix(line, "\n"), " ")
	reply := map[string]string{}
	for _, word := range words[1:] {
		key, value, _ := strings.Cut(word, "=")
		if reply[key], err = url.PathUnescape(value); err != nil {
			return nil, fmt.Errorf("cannot read bursar's reply: %w", err)
		}
	}
	if words[0] != "ok" {
		return nil, errors.New(reply["message"])
	}
	return reply, nil
}
