//go:build !linux

package kernel

func populatePages([]byte) {}

func adviseHugePages([]byte) {}
