package jpeg

// decodeProgressive adds a scan's share to one block's coefficients (annex G).
// It returns false on an invalid code.
func (s *scan) decodeProgressive(c *scanComponent, b *block) bool {
	switch {
	case s.first > 0 && s.refines:
		return s.refineAC(c.ac, b)
	case s.first > 0:
		return s.decodeAC(c.ac, b)
	case s.refines:
		b[0] |= int16(s.readBits(1)) << s.shift
		return true
	}
	code, difference := s.readSymbol(c.dc)
	c.prediction += difference
	b[0] = c.prediction << s.shift
	return code.codeLength != 0
}

// readACSymbol reads a symbol, and sets eobRun if it starts an end-of-band run.
func (s *scan) readACSymbol(table *huffmanTable) (symbol, int16) {
	code, value := s.readSymbol(table)
	if code.size == 0 && code.run != 15 {
		s.eobRun = 1<<code.run + s.readBits(code.run)
	}
	return code, value << s.shift
}

func (s *scan) decodeAC(table *huffmanTable, b *block) bool {
	for k := s.first; k <= s.last && s.eobRun == 0; k++ {
		code, value := s.readACSymbol(table)
		if k += int(code.run); code.codeLength == 0 || value != 0 && k > s.last {
			return false
		}
		if value != 0 {
			b[k] = value
		}
	}
	s.eobRun = max(s.eobRun-1, 0)
	return true
}

func (s *scan) refineAC(table *huffmanTable, b *block) bool {
	k := s.first
	for ; k <= s.last && s.eobRun == 0; k++ {
		code, value := s.readACSymbol(table)
		if code.codeLength == 0 || code.size > 1 {
			return false
		}
		if s.eobRun > 0 {
			break
		}
		if k = s.refineNonzero(b, k, int(code.run)); value != 0 {
			if k > s.last {
				return false
			}
			b[k] = value
		}
	}
	if s.eobRun > 0 {
		s.refineNonzero(b, k, len(b))
		s.eobRun--
	}
	return true
}

// refineNonzero reads a correction bit for each nonzero coefficient from k on,
// skipping zeroCount zeros. It returns the position of the next zero, or s.last+1.
func (s *scan) refineNonzero(b *block, k, zeroCount int) int {
	for ; k <= s.last; k++ {
		if value := b[k]; value != 0 {
			b[k] += (value>>15 | 1) * int16(s.readBits(1)) << s.shift
		} else if zeroCount--; zeroCount < 0 {
			break
		}
	}
	return k
}
