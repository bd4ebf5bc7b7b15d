package features

// Distribution is the distribution of an impostor's score for one class: at least two
// knots with increasing scores and decreasing hazards. LogHazard is linear between
// knots, and is extrapolated from the outermost two.
type Distribution []Knot

// Knot is one point of a [Distribution].
type Knot struct {
	Score float32
	// LogHazard is log(-log(1 - p)), where p is the probability of a higher score. For
	// small p it is log p, and for the best of n classes it is higher by log n.
	LogHazard float32
}

// NewGumbel returns the Gumbel distribution with the given location and scale.
func NewGumbel(location, scale float32) Distribution {
	return Distribution{{location, 0}, {location + scale, -1}}
}

// Calibration is what is known of impostors' scores under the class-wise methods.
type Calibration struct {
	// Impostors is the distribution of the fused score. If it is nil, it is estimated from the gallery.
	Impostors Distribution
	// ImpostorPriorWeight, if positive, makes Impostors a prior that is worth so many classes,
	// and that is adapted to the gallery's own impostor scores.
	ImpostorPriorWeight float64
	// IndependentImpostors is the distribution of the first group's gallery-independent
	// score. If it is not nil, a match must pass that test too.
	IndependentImpostors Distribution
}
