// Command timer times the Go code that bench/compare cannot reach through the
// sparsight command, and prints {"seconds": ...}. GOMAXPROCS sets the threads.
//
//	timer gemm [-gonum] [-transpose] A.npy B.npy C.npy   C = AB, or AB'
//	timer network MODEL IMAGE.npy OUTPUT.npy             an ONNX file, or DINOv2's safetensors
//	timer decode JPEG...                                 by image/jpeg alone
package main

import (
	"bytes"
	"context"
	"errors"
	"flag"
	"fmt"
	"image/jpeg"
	"log"
	"os"
	"time"

	"gonum.org/v1/gonum/blas"
	"gonum.org/v1/gonum/blas/blas32"

	"github.com/sparsight/sparsight/internal/kernel"
	"github.com/sparsight/sparsight/internal/parallel"
	"github.com/sparsight/sparsight/matrix"
	"github.com/sparsight/sparsight/pipeline/matrixfile"
)

var jobs = map[string]func(args []string) (time.Duration, error){"gemm": timeGemm, "network": timeNetwork, "decode": timeDecode}

func main() {
	log.SetFlags(0)
	if len(os.Args) < 3 || jobs[os.Args[1]] == nil {
		log.Fatal("usage: timer gemm|network|decode FILE...")
	}
	elapsed, err := jobs[os.Args[1]](os.Args[2:])
	if err != nil {
		log.Fatal(err)
	}
	fmt.Printf("{\"seconds\": %g}\n", elapsed.Seconds())
}

// measureMinimum repeats work as the Python peers do, at least twice and for half
// a second, and returns its minimum time.
func measureMinimum(work func()) time.Duration {
	minimum, deadline := time.Hour, time.Now().Add(time.Second/2)
	for i := 0; i < 2 || time.Now().Before(deadline); i++ {
		start := time.Now()
		work()
		minimum = min(minimum, time.Since(start))
	}
	return minimum
}

func writeNPY(path string, m matrix.Matrix) error {
	var file bytes.Buffer
	return errors.Join(matrixfile.WriteNPY(&file, m), os.WriteFile(path, file.Bytes(), 0o644))
}

func timeGemm(args []string) (time.Duration, error) {
	flags := flag.NewFlagSet("gemm", flag.ExitOnError)
	useGonum := flags.Bool("gonum", false, "use gonum's product")
	transpose := flags.Bool("transpose", false, "multiply by the transpose of B")
	errFlags := flags.Parse(args)
	left, errLeft := matrixfile.Read(flags.Arg(0), matrixfile.Options{})
	right, errRight := matrixfile.Read(flags.Arg(1), matrixfile.Options{})
	if err := errors.Join(errFlags, errLeft, errRight); err != nil {
		return 0, err
	}
	a, b := left.Samples, right.Samples
	cols, transB := b.Cols, blas.NoTrans
	if *transpose {
		cols, transB = b.Rows, blas.Trans
	}
	c := matrix.New(a.Rows, cols)
	multiply := func() { kernel.Gemm(false, *transpose, 1, a, b, 0, c) }
	if *useGonum {
		multiply = func() { blas32.Gemm(blas.NoTrans, transB, 1, toGeneral(a), toGeneral(b), 0, toGeneral(c)) }
	}
	return measureMinimum(multiply), writeNPY(flags.Arg(2), c)
}

func toGeneral(m matrix.Matrix) blas32.General {
	return blas32.General{Rows: m.Rows, Cols: m.Cols, Stride: m.Stride, Data: m.Data}
}

func timeDecode(paths []string) (time.Duration, error) {
	start := time.Now()
	err := parallel.For(context.Background(), len(paths), func(_, i int) error {
		data, err := os.ReadFile(paths[i])
		if err == nil {
			_, err = jpeg.Decode(bytes.NewReader(data))
		}
		return err
	})
	return time.Since(start), err
}
