package recognize

import (
	"encoding/json"
	"image"

	"github.com/sparsight/sparsight/classify"
	"github.com/sparsight/sparsight/pipeline/internal/align"
)

// Status is the outcome of an [Answer].
type Status string

// The statuses.
const (
	Match   Status = "match"
	Unknown Status = "unknown"
	NoFace  Status = "no-face"
	Failed  Status = "error" // the input could not be used
)

// Answer is the result for an input, or for one face in it.
type Answer struct {
	Path       string
	Status     Status
	Label      string               // of a match
	Candidates []classify.Candidate // best first
	Claim      *classify.Candidate  // the claimed class, when verifying
	Box        image.Rectangle      // of the face in a photo; empty otherwise
	Crop       align.Crop           // what was scored; zero for a vector
	Err        error                // why the status is Failed
	Video      *VideoPosition       // nil unless the answer is for a face in a video
}

// VideoPosition says which frames of a video an answer is for. They are counted from 0.
type VideoPosition struct {
	Track                 int // from 1
	FirstFrame, LastFrame int
	IsFrame               bool // the answer is for one frame, and not for the whole track
}

// Box is a rectangle as JSON gives it.
type Box struct {
	X      int `json:"x"`
	Y      int `json:"y"`
	Width  int `json:"width"`
	Height int `json:"height"`
}

// NewBox converts a rectangle.
func NewBox(r image.Rectangle) Box { return Box{r.Min.X, r.Min.Y, r.Dx(), r.Dy()} }

// MarshalJSON returns the line that the command and the server print. Its label
// is null unless the answer is a match.
func (a Answer) MarshalJSON() ([]byte, error) {
	line := struct {
		Path       string               `json:"path"`
		Status     Status               `json:"status"`
		Label      *string              `json:"label"`
		Candidates []classify.Candidate `json:"candidates"`
		Claim      *classify.Candidate  `json:"claim,omitempty"`
		Box        Box                  `json:"box,omitzero"`
		Error      string               `json:"error,omitempty"`
		Track      int                  `json:"track,omitempty"`
		FirstFrame *int                 `json:"first_frame,omitempty"`
		LastFrame  *int                 `json:"last_frame,omitempty"`
		Frame      *int                 `json:"frame,omitempty"`
	}{Path: a.Path, Status: a.Status, Candidates: append([]classify.Candidate{}, a.Candidates...), Claim: a.Claim, Box: NewBox(a.Box)}
	if a.Status == Match {
		line.Label = &a.Label
	}
	if v := a.Video; v != nil && v.IsFrame {
		line.Track, line.Frame = v.Track, &v.FirstFrame
	} else if v != nil {
		line.Track, line.FirstFrame, line.LastFrame = v.Track, &v.FirstFrame, &v.LastFrame
	}
	if a.Err != nil {
		line.Error = a.Err.Error()
	}
	return json.Marshal(line)
}
