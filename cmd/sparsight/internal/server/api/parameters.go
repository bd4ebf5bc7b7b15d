package api

import (
	"cmp"
	"slices"
	"strconv"
	"strings"

	"github.com/sparsight/sparsight/internal/usererror"
	"github.com/sparsight/sparsight/pipeline/source"
)

// CheckParameters rejects a repeated parameter, and one that route does not list:
// a client that asks for an unsupported dry run must not get a removal.
func (r *Request) CheckParameters(route Route) error {
	for name, values := range r.Parameters {
		if !slices.Contains(route.Parameters, name) && !slices.Contains(route.Parameters, AnyParameter) {
			return usererror.Hint(usererror.Usagef("unknown parameter %.64q", name),
				"%s takes [%s], and an image in a form needs a file name", route.Path, strings.Join(route.Parameters, ", "))
		}
		if len(values) > 1 {
			return usererror.Usagef("the parameter %.64q is given more than once", name)
		}
	}
	return nil
}

// Label returns a required parameter as a label. An empty label is an error, since
// the gallery can take it to mean every class.
func (r *Request) Label(name string) (string, error) {
	if !r.Parameters.Has(name) {
		return "", usererror.Usagef("the parameter %s is missing", name)
	}
	return CleanLabel(name, r.Parameters.Get(name))
}

// CleanLabel is [source.CleanLabel] with an error that names the parameter.
func CleanLabel(name, value string) (string, error) {
	label, err := source.CleanLabel(value)
	if err != nil {
		return "", usererror.Usagef("invalid %s: %w", name, err)
	}
	return label, nil
}

// Bool returns a parameter that defaults to false.
func (r *Request) Bool(name string) (bool, error) {
	value, err := strconv.ParseBool(r.Parameters.Get(name))
	if err != nil && r.Parameters.Has(name) {
		return false, usererror.Usagef("%s must be true or false", name)
	}
	return value, nil
}

// Int returns a parameter in [low, high], or fallback if it is absent.
func (r *Request) Int(name string, low, high, fallback int) (int, error) {
	value, err := strconv.Atoi(r.Parameters.Get(name))
	return checkRange(r, name, "an integer", value, err, low, high, fallback)
}

// Probability returns a parameter in [0, 1], or 0 if it is absent.
func (r *Request) Probability(name string) (float64, error) {
	value, err := strconv.ParseFloat(r.Parameters.Get(name), 64)
	return checkRange(r, name, "a number", value, err, 0, 1, 0)
}

func checkRange[T cmp.Ordered](r *Request, name, kind string, value T, parseErr error, low, high, fallback T) (T, error) {
	switch {
	case !r.Parameters.Has(name):
		return fallback, nil
	case parseErr == nil && low <= value && value <= high:
		return value, nil
	}
	return fallback, usererror.Usagef("%s must be %s from %v to %v", name, kind, low, high)
}
