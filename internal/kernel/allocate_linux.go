package kernel

import (
	"os"
	"unsafe"

	"golang.org/x/sys/unix"
)

// populatePages maps the pages that start within memory. It is a hint, which Linux before 5.14 rejects.
func populatePages(memory []byte) {
	if start := int(-uintptr(unsafe.Pointer(&memory[0])) % uintptr(os.Getpagesize())); start < len(memory) {
		_ = unix.Madvise(memory[start:], unix.MADV_POPULATE_WRITE)
	}
}

// adviseHugePages asks for transparent huge pages in memory, which starts on a page. It is a hint too.
func adviseHugePages(memory []byte) { _ = unix.Madvise(memory, unix.MADV_HUGEPAGE) }
