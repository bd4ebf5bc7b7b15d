package pipeline

import (
	"github.com/sparsight/sparsight/classify"
	"github.com/sparsight/sparsight/features"
	"github.com/sparsight/sparsight/internal/hub"
	"github.com/sparsight/sparsight/pipeline/internal/align"
	"github.com/sparsight/sparsight/pipeline/internal/recognize"
)

type (
	// Answer is the result for an input, or for one face in it.
	Answer = recognize.Answer
	// VideoPosition says which frames of a video an [Answer] is for.
	VideoPosition = recognize.VideoPosition
	// Status is the outcome of an [Answer].
	Status = recognize.Status
	// Candidate is a class with its score and confidence.
	Candidate = classify.Candidate
	// Query says what to answer. The zero value selects the defaults.
	Query = recognize.Options
	// Crop is the part of an image that was scored.
	Crop = align.Crop
	// FeatureConfig says how a gallery turns inputs into features.
	FeatureConfig = recognize.FeatureConfig
	// Framing says what a gallery's images show.
	Framing = align.Framing
	// Models says where pretrained networks come from.
	Models = features.Models
	// LengthError reports a vector whose length is not the gallery's.
	LengthError = recognize.LengthError
)

// The framings.
const (
	Photos  = align.Photos
	Faces   = align.Faces
	Objects = align.Objects
)

// The statuses.
const (
	Match   = recognize.Match
	Unknown = recognize.Unknown
	NoFace  = recognize.NoFace
	Failed  = recognize.Failed
)

// The values of [Options.Crop].
const (
	CropAuto = recognize.CropAuto
	CropFace = recognize.CropFace
	CropNone = recognize.CropNone
)

// MatrixFeatures is [FeatureConfig.Features] in a gallery of vectors.
const MatrixFeatures = recognize.MatrixFeatures

// The reasons for which an image is not enrolled.
var (
	ErrBlank        = recognize.ErrBlank
	ErrNoFace       = align.ErrNoFace
	ErrSeveralFaces = align.ErrSeveralFaces
	ErrNotACrop     = align.ErrNotACrop
)

// ErrModelUnavailable reports a pretrained network that is neither on disk nor downloadable.
var ErrModelUnavailable = hub.ErrUnavailable
