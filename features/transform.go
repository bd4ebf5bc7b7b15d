package features

import (
	"errors"
	"fmt"

	"github.com/sparsight/sparsight/matrix"
)

// checkImageRows returns an error unless samples has at least one row of pixelCount values.
func checkImageRows(samples matrix.Matrix, pixelCount int) error {
	if samples.Rows == 0 {
		return errors.New("there are no images to transform")
	}
	if samples.Cols != pixelCount {
		return fmt.Errorf("samples have %d values each, expected %d", samples.Cols, pixelCount)
	}
	return nil
}
