package server

import (
	"crypto/rand"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"runtime"
	"strings"

	"github.com/sparsight/sparsight/internal/atomicfile"
	"github.com/sparsight/sparsight/internal/usererror"
)

const minTokenLength = 16

// ErrTokenNotSaved means that there is no token file, and none can be created.
var ErrTokenNotSaved = errors.New("cannot save a token")

// CheckToken rejects a token that is too short or is not a valid header value.
func CheckToken(token string) error {
	if len(token) < minTokenLength || strings.ContainsFunc(token, func(r rune) bool { return r <= ' ' || r > '~' }) {
		return usererror.Usagef("a token needs at least %d characters, all ASCII and none a space", minTokenLength)
	}
	return nil
}

// LoadToken returns the token in sparsight/token under [os.UserConfigDir], and the
// path of that file. It generates the file, with mode 0600, if there is none.
func LoadToken() (token, path string, err error) {
	directory, err := os.UserConfigDir()
	if err != nil {
		return "", "", fmt.Errorf("%w: %w", ErrTokenNotSaved, err)
	}
	path = filepath.Join(directory, "sparsight", "token")
	if _, err := os.Stat(path); err != nil {
		if err := createTokenFile(path); err != nil {
			return "", "", fmt.Errorf("%w in %s: %w", ErrTokenNotSaved, path, usererror.Cause(err))
		}
	}
	if token, err = readTokenFile(path); err != nil {
		return "", "", usererror.Hint(fmt.Errorf("%s: %v", path, usererror.Cause(err)), "delete that file to generate a new token") //nolint:errorlint // not a usage error
	}
	return token, path, nil
}

func createTokenFile(path string) error {
	if err := os.MkdirAll(filepath.Dir(path), 0o700); err != nil {
		return err
	}
	err := atomicfile.Write(path, atomicfile.Options{Private: true, NoReplace: true}, func(w io.Writer) error {
		_, err := fmt.Fprintln(w, rand.Text())
		return err
	})
	if errors.Is(err, fs.ErrExist) { // a concurrent server created it
		return nil
	}
	return err
}

func readTokenFile(path string) (string, error) {
	info, err := os.Stat(path)
	if err != nil {
		return "", err
	}
	if mode := info.Mode().Perm(); mode&0o077 != 0 && runtime.GOOS != "windows" { // Windows has no such mode bits
		return "", fmt.Errorf("other users have access to the token (mode %04o)", mode)
	}
	content, err := os.ReadFile(path)
	if err != nil {
		return "", err
	}
	token := strings.TrimSpace(string(content))
	return token, CheckToken(token)
}
