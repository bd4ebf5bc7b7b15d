package cli

import (
	"cmp"
	"errors"
	"fmt"
	"regexp"

	"github.com/sparsight/sparsight/datastore"
	"github.com/sparsight/sparsight/features"
	"github.com/sparsight/sparsight/internal/sanitize"
	"github.com/sparsight/sparsight/internal/usererror"
	"github.com/sparsight/sparsight/pipeline"
	"github.com/sparsight/sparsight/pipeline/evaluate"
)

// hints gives the next step for the library's errors, which name no flag or command.
var hints = []struct {
	err  error
	hint string
}{
	{pipeline.ErrEmpty, "add examples with 'sparsight enroll DIR'"},
	{pipeline.ErrNotFound, "'sparsight gallery list' shows what is enrolled"},
	{pipeline.ErrSampleDamaged, "remove it; 'sparsight gallery check' lists all such samples"},
	{pipeline.ErrUnusedFaceModel, "for faces, add --features hybrid; otherwise leave out --face-model"},
	{features.ErrNotFaceEmbedder, "--face-model takes an ONNX network from a 112x112 RGB face to one embedding, such as SFace or ArcFace"},
	{features.ErrFaceModelUnreadable, "give its path with --face-model FILE; if a gallery's model has moved, run 'sparsight enroll --face-model FILE'"},
	{pipeline.ErrVectorOptions, "leave out --features, --dims and --face-model"},
	{pipeline.ErrFramingFixed, "leave out --crop, or enrol into a new gallery with --db"},
	{pipeline.ErrNotObjects, "enrol them into another gallery with --db, or remove what this one holds, or give --crop none to use them whole"},
	{pipeline.ErrNoFace, "use a photo in which the face is clear and looks roughly at the camera; objects need a gallery of their own, with --crop none"},
	{pipeline.ErrSeveralFaces, "crop the photo to the person who is meant"},
	{pipeline.ErrNotACrop, "crop it as the gallery's images are cropped, or enrol it and them into a new gallery with --crop face"},
	{pipeline.ErrUnregistered, "use the program that made the gallery, or replace a method with 'sparsight train --method bayes' and features with 'sparsight enroll --features patches'"},
	{evaluate.ErrVectorOptions, "leave out --features, --dims and --occlude"},
	{evaluate.ErrUnusedOccluder, "add --occlude block:FRACTION"},
	{evaluate.ErrNothingToTune, "give a list, such as --lambda 0.001,0.01"},
	{evaluate.ErrCannotTune, "train on more of each class, or leave out --tune"},
	{evaluate.NoSplitError{}, "give --per-class N, --fraction F, --folds K, --train REGEX or --protocol NAME"},
	{datastore.ErrNotGallery, "name another file with --db"},
	{datastore.ErrFeatureConfigChanged, "enrol again to add the rest"},
}

// getHint returns the next step for err, or "".
func getHint(err error) string {
	if hint := cmp.Or(getSourceHint(err), usererror.HintOf(err), getModelHint(err)); hint != "" {
		return hint
	}
	if e, ok := errors.AsType[pipeline.LengthError](err); ok && e.Length == e.Expected-1 {
		return "if a CSV column of whole numbers was taken for labels, give --labels none"
	}
	if e, _ := errors.AsType[evaluate.NoSplitError](err); e.TrainingDirectory != "" {
		return fmt.Sprintf("to train on %s and test on the rest, give --train %s", e.TrainingDirectory, sanitize.Shell("^"+regexp.QuoteMeta(e.TrainingDirectory)))
	}
	for _, row := range hints {
		if errors.Is(err, row.err) {
			return row.hint
		}
	}
	return ""
}
