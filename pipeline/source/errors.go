package source

import (
	"errors"

	"github.com/sparsight/sparsight/internal/usererror"
	"github.com/sparsight/sparsight/pipeline/matrixfile"
)

// Errors that other [Options] would resolve.
var (
	ErrAllExcluded         = errors.New("the exclude pattern leaves nothing")
	ErrConflictingLabels   = usererror.Usagef("a label and a label pattern cannot be used together")
	ErrLabelsNotApplicable = usererror.Usagef("only a matrix or a list has a column or a file of labels")
)

// LabelsError reports that the labels of a list or a matrix are missing or ambiguous.
// Its Choices are values of [Options.Labels] that would resolve that.
type LabelsError = matrixfile.LabelsError

// A FileNameError reports that file names do not determine labels, so that
// [Options.Label] or [Options.LabelFrom] is needed.
type FileNameError struct {
	Err          error
	IsSingleFile bool
	Pattern      string // a LabelFrom that fits the names, or ""
	Parent       string // a directory that could replace several sources, one per label, or ""
}

func (e *FileNameError) Error() string { return e.Err.Error() }
func (e *FileNameError) Unwrap() error { return e.Err }

// pathError is the error for a path that gives no items.
type pathError struct {
	path string
	err  error
}

func (e *pathError) Error() string { return e.path + ": " + e.err.Error() }
func (e *pathError) Unwrap() error { return e.err }
