// Package usererror marks errors with what an interface needs in order to report
// them: the user's next step, and whether the request itself was wrong.
package usererror

import (
	"errors"
	"fmt"
	"io/fs"
)

type hintedError struct {
	error
	hint string
}

func (h hintedError) Unwrap() error { return h.error }

// Hint attaches a next step to err. A nil error stays nil.
func Hint(err error, format string, args ...any) error {
	if err == nil {
		return nil
	}
	return hintedError{err, fmt.Sprintf(format, args...)}
}

// HintOf returns the outermost next step attached to err, or "".
func HintOf(err error) string {
	h, _ := errors.AsType[hintedError](err)
	return h.hint
}

// Cause drops the operation and path that package os puts in its errors, for a
// message that names the file in its own words.
func Cause(err error) error {
	if pathErr, ok := errors.AsType[*fs.PathError](err); ok {
		return pathErr.Err
	}
	return err
}

type usageError struct{ error }

func (u usageError) Unwrap() error { return u.error }

// Usagef is [fmt.Errorf] for a wrong option or argument.
func Usagef(format string, args ...any) error {
	return usageError{fmt.Errorf(format, args...)}
}

// IsUsage reports whether err comes from [Usagef].
func IsUsage(err error) bool {
	return errors.As(err, new(usageError))
}
