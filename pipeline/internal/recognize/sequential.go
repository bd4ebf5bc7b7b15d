package recognize

// A SequentialTest divides a false-accept rate among repeated decisions on one track. The shares
// sum to 1, so by the union bound the repetitions cannot raise the rate. The zero value is ready.
type SequentialTest struct {
	interimCount  int
	testedCount   int     // observations at the last interim test
	absorbedShare float64 // spent by the tracks that were merged into this one
}

// interimShare is the limit of the sum of the interim tests' shares.
const interimShare = 0.25

// IsDue reports whether a track of observationCount should be tested: after 3, 6, 12 and 24 observations, and every 24 from then on.
func (t SequentialTest) IsDue(observationCount int) bool {
	return observationCount >= t.testedCount+min(max(t.testedCount, 3), 24)
}

// HasNewEvidence reports whether the track has grown since the last interim test.
func (t SequentialTest) HasNewEvidence(observationCount int) bool {
	return observationCount > t.testedCount
}

// SpendInterim records the k-th interim test and returns its share, which is proportional to 1/(k(k+1)).
func (t *SequentialTest) SpendInterim(observationCount int) float64 {
	t.interimCount, t.testedCount = t.interimCount+1, observationCount
	k := float64(t.interimCount)
	return interimShare / (k * (k + 1))
}

// GetFinalShare returns the share that the interim tests have left.
func (t SequentialTest) GetFinalShare() float64 {
	k := float64(t.interimCount)
	return max(1-interimShare*k/(k+1)-t.absorbedShare, interimShare)
}

// Absorb deducts what another test has spent from the final share, down to interimShare.
func (t *SequentialTest) Absorb(other SequentialTest) { t.absorbedShare += 1 - other.GetFinalShare() }
