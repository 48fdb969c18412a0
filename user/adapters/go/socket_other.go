//go:build !linux

package bursar

import "errors"

// The module that holds this package may be built anywhere. There is no run to find there, so
// each check is skipped.

func dial(string) (*link, error) { return nil, errors.New("bursar runs only on Linux") }

func (*link) setTimeout(int64) {}

func pidNamespace() uint64 { return 0 }
