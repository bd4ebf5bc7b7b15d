package server

import (
	"math"
	"slices"
	"strings"
	"testing"

	"github.com/sparsight/sparsight/cmd/sparsight/internal/server/compat"
)

// The defaults of Double Take 1.13, in percent and square pixels.
const (
	doubleTakeNameConfidence  = 40
	doubleTakeMatchConfidence = 60
	doubleTakeMatchArea       = 10000
)

// A doubleTakeFace is what Double Take concludes about a face.
type doubleTakeFace struct {
	name        string
	isConfident bool // a match, if the box also has doubleTakeMatchArea
	area        int
}

func newDoubleTakeFace(name string, similarity float64, box compat.Box) doubleTakeFace {
	percent := math.Round(similarity*1e4) / 100
	if percent < doubleTakeNameConfidence {
		name = "unknown"
	}
	return doubleTakeFace{strings.ToLower(name), percent >= doubleTakeMatchConfidence, (box.XMax - box.XMin) * (box.YMax - box.YMin)}
}

// recognizeAsDoubleTake sends Double Take's request for each of its two detectors.
func (s *testServer) recognizeAsDoubleTake(image []byte) map[string][]doubleTakeFace {
	var compreFace struct {
		Code   int
		Result []struct {
			Box      compat.Box
			Subjects []struct {
				Subject    string
				Similarity float64
			}
		}
	}
	response := s.uploadToCompreFace("/recognize?face_plugins=undefined&det_prob_threshold=0.8", image)
	if response.decode(&compreFace); compreFace.Result == nil && compreFace.Code != 28 {
		s.t.Fatalf("Double Take would throw on %s", response.body)
	}
	faces := map[string][]doubleTakeFace{"compreface": nil, "deepstack": nil}
	for _, result := range compreFace.Result {
		faces["compreface"] = append(faces["compreface"], newDoubleTakeFace(result.Subjects[0].Subject, result.Subjects[0].Similarity, result.Box))
	}
	var deepStack struct {
		Predictions []struct {
			compat.Box
			UserID     string
			Confidence float64
		}
	}
	s.callDeepStack("/recognize", nil, image).expectOK(`"success":true`).decode(&deepStack)
	for _, prediction := range deepStack.Predictions {
		faces["deepstack"] = append(faces["deepstack"], newDoubleTakeFace(prediction.UserID, prediction.Confidence, prediction.Box))
	}
	return faces
}

// expectDoubleTakeToAgree compares Double Take's names with those of /classify. The probes
// must include a match and an unknown face.
func (s *testServer) expectDoubleTakeToAgree(probes ...[]byte) {
	var matchCount, unknownCount, smallMatchCount int
	for index, probe := range probes {
		var expected []string
		for _, answer := range s.call(post, "/classify", probe).decodeAnswers() {
			switch answer.Status {
			case "match":
				expected, matchCount = append(expected, strings.ToLower(answer.Label)), matchCount+1
			case "unknown":
				expected, unknownCount = append(expected, "unknown"), unknownCount+1
			}
		}
		slices.Sort(expected)
		for detector, faces := range s.recognizeAsDoubleTake(probe) {
			var actual []string
			for _, face := range faces {
				if actual = append(actual, face.name); face.isConfident == (face.name == "unknown") || face.area == 0 {
					s.t.Errorf("probe %d through %s: %+v is a near miss, or has no box", index, detector, face)
				}
				if detector == "compreface" && face.isConfident && face.area < doubleTakeMatchArea {
					smallMatchCount++
				}
			}
			if slices.Sort(actual); !slices.Equal(actual, expected) {
				s.t.Errorf("probe %d through %s: got %q, expected %q", index, detector, actual, expected)
			}
		}
	}
	s.t.Logf("%d matches, %d of them under Double Take's minimum area, and %d unknown faces", matchCount, smallMatchCount, unknownCount)
	if matchCount == 0 || unknownCount == 0 {
		s.t.Error("expected both a match and an unknown face")
	}
}

func (s *testServer) trainAsDoubleTake(label string, images ...[]byte) {
	s.callCompreFace(del, "/faces?subject="+label, "").expectOK()
	for _, image := range images {
		s.uploadToCompreFace("/faces?subject="+label, image).expect(201)
	}
}

func TestDoubleTakeNamesWhomClassifyNames(t *testing.T) {
	s := startServer(t, withToken)
	s.uploadToCompreFace("/recognize?face_plugins=undefined&det_prob_threshold=0.8", drawPortrait(1, 1)).expectOK(`"subjects":[]`)
	s.callDeepStack("/recognize", nil, drawPortrait(1, 1)).expectOK(`"userid":"unknown"`)
	s.trainAsDoubleTake("Ann", drawPortrait(1, 1), drawPortrait(1, 2))
	s.trainAsDoubleTake("Bob", drawPortrait(2, 1))
	s.expectDoubleTakeToAgree(drawPortrait(1, 3), drawPortrait(40, 1), drawTwoPeople(), drawPhoto(320, 240))
}

func TestDoubleTakeGetsABoxForAWholeImage(t *testing.T) {
	startPopulatedServer(t, 4).expectDoubleTakeToAgree(drawFace(1, 3), drawFace(9, 1), drawFace(40, 1))
}

func TestSimilarityIsMonotonicAndCrossesDoubleTakesThresholdsAtOneHalf(t *testing.T) {
	previous := -1.0
	for _, confidence := range []float32{0, 0.25, math.Nextafter32(0.5, 0), 0.5, 0.75, 1} {
		similarity := compat.ConvertConfidence(confidence)
		face := newDoubleTakeFace("ann", similarity, compat.Box{})
		if isMatch := confidence >= 0.5; similarity <= previous || similarity > 1 || face.isConfident != isMatch || (face.name == "ann") != isMatch {
			t.Errorf("confidence %v gives similarity %v and %+v", confidence, similarity, face)
		}
		previous = similarity
	}
}
