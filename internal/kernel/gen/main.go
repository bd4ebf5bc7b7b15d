// Command gen writes the assembly of package kernel. It is a module of its own,
// so that avo is no dependency of the product.
//
// Each kernel is documented at its Go twin.
package main

import (
	"log"

	"github.com/sparsight/sparsight/internal/kernel/gen/simd"
)

func main() {
	if err := simd.Generate("..", dct, gemm, vector, pixel, energy, rowFilters, pursuit, transformer, conv, sample); err != nil {
		log.Fatal(err)
	}
}
