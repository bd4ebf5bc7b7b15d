package compat

// The default thresholds of the clients. Double Take reports a match from a similarity of
// 0.60, shows the name as a near miss from 0.40, and asks for detections of at least 0.8.
const (
	minMatchSimilarity      = 0.60
	maxNonMatchSimilarity   = 0.39
	minDetectionProbability = 0.8
)

// matchConfidence is the confidence at the gallery's threshold.
const matchConfidence = 0.5

// ConvertConfidence maps a confidence onto the clients' similarity scale, monotonically: a
// match onto [0.60, 1], and anything else onto [0, 0.39]. Any client threshold in the gap
// therefore gives the gallery's own decision.
func ConvertConfidence(confidence float32) float64 {
	if confidence < matchConfidence {
		return maxNonMatchSimilarity * float64(confidence) / matchConfidence
	}
	return min(minMatchSimilarity+(1-minMatchSimilarity)*float64(confidence-matchConfidence)/(1-matchConfidence), 1)
}

// convertDetectionConfidence maps a detector's confidence onto [0.8, 1], so that a client's
// default threshold drops no face that has passed the detector's own.
func convertDetectionConfidence(confidence float32) float64 {
	return minDetectionProbability + (1-minDetectionProbability)*min(float64(confidence), 1)
}
