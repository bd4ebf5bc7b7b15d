package hub

import (
	"syscall"
	"testing"
)

func TestFullDiskLeavesNoFile(t *testing.T) {
	hub := startMockHub(t, serveWeights)
	var limit syscall.Rlimit
	requireNoError(t, syscall.Getrlimit(syscall.RLIMIT_FSIZE, &limit))
	requireNoError(t, syscall.Setrlimit(syscall.RLIMIT_FSIZE, &syscall.Rlimit{Cur: uint64(len(weights) / 2), Max: limit.Max}))
	defer func() { requireNoError(t, syscall.Setrlimit(syscall.RLIMIT_FSIZE, &limit)) }()
	expectUnavailable(t, Store{}, syscall.EFBIG)
	hub.expectCachedFileCount(t, 0)
}
