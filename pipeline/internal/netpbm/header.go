package netpbm

import (
	"bufio"
	"errors"
	"fmt"
	"io"
	"math"
	"strings"
)

// maxNumber is above any real side or sample, and far from overflow.
const maxNumber = 1 << 24

type header struct {
	kind                         byte // the digit after the P
	width, height, depth, maxval int
}

func readHeader(in *bufio.Reader) (h header, err error) {
	var magic [2]byte
	if _, err := io.ReadFull(in, magic[:]); err != nil {
		return h, err
	}
	if magic[0] != 'P' || magic[1] < '1' || magic[1] > '7' {
		return h, errors.New("wrong magic number")
	}
	h = header{kind: magic[1], depth: 1, maxval: 1}
	switch h.kind {
	case '1', '4':
		err = readNumbers(in, &h.width, &h.height)
	case '3', '6':
		h.depth = 3
		fallthrough
	case '2', '5':
		err = readNumbers(in, &h.width, &h.height, &h.maxval)
	case '7':
		err = h.readPAM(in)
	}
	if err != nil {
		return h, err
	}
	return h, h.validate()
}

func (h header) validate() error {
	switch {
	case h.width == 0 || h.height == 0:
		return errors.New("the image has no pixels")
	case h.maxval == 0 || h.maxval > 65535:
		return fmt.Errorf("maxval %d is not from 1 to 65535", h.maxval)
	case h.depth == 0 || h.depth > 4:
		return fmt.Errorf("PAM with %d channels is not supported", h.depth)
	case h.width > math.MaxInt/8/h.height:
		return errors.New("the image is too large")
	}
	return nil
}

// readPAM reads keywords up to ENDHDR. The depth says all that TUPLTYPE would,
// except that four channels may be inks.
func (h *header) readPAM(in *bufio.Reader) error {
	fields := map[string]*int{"WIDTH": &h.width, "HEIGHT": &h.height, "DEPTH": &h.depth, "MAXVAL": &h.maxval}
	for {
		line, err := in.ReadString('\n')
		if err != nil {
			return err
		}
		words := strings.Fields(line)
		switch {
		case len(words) == 0:
		case words[0] == "ENDHDR":
			return nil
		case words[0] == "TUPLTYPE" && strings.Contains(line, "CMYK"):
			return errors.New("CMYK PAM is not supported")
		case fields[words[0]] != nil:
			value := bufio.NewReader(strings.NewReader(strings.Join(words[1:], " ")))
			if err := readNumbers(value, fields[words[0]]); err != nil {
				return err
			}
		}
	}
}

func readNumbers(in *bufio.Reader, into ...*int) (err error) {
	for _, n := range into {
		if *n, err = readNumber(in); err != nil {
			return err
		}
	}
	return nil
}

// readNumber reads a decimal and exactly one whitespace byte after it, because the next
// byte may be a pixel that looks like whitespace or a comment.
func readNumber(in *bufio.Reader) (n int, err error) {
	c, err := skipSpace(in)
	if err != nil {
		return 0, err
	}
	for err == nil && !isSpace(c) {
		if c < '0' || c > '9' {
			return 0, fmt.Errorf("%q where a digit should be", c)
		}
		if n = 10*n + int(c-'0'); n > maxNumber {
			return 0, errors.New("a number is too large")
		}
		c, err = readHeaderByte(in)
	}
	if errors.Is(err, io.EOF) {
		err = nil
	}
	return n, err
}

func skipSpace(in *bufio.Reader) (byte, error) {
	for {
		if c, err := readHeaderByte(in); err != nil || !isSpace(c) {
			return c, err
		}
	}
}

// readHeaderByte reads a byte. A comment reads as the line end that closes it.
func readHeaderByte(in *bufio.Reader) (byte, error) {
	c, err := in.ReadByte()
	if c == '#' {
		for err == nil && c != '\n' && c != '\r' {
			c, err = in.ReadByte()
		}
	}
	return c, err
}

func isSpace(c byte) bool { return c == ' ' || '\t' <= c && c <= '\r' }
