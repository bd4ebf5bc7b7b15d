package cli

import (
	"context"
	"fmt"
	"image"
	"iter"
	"slices"

	"github.com/urfave/cli/v3"

	"github.com/sparsight/sparsight/cmd/sparsight/internal/explain"
	"github.com/sparsight/sparsight/internal/sanitize"
	"github.com/sparsight/sparsight/pipeline"
	"github.com/sparsight/sparsight/pipeline/source"
)

const (
	scoreDecimals      = 4
	confidenceDecimals = 2
	maxCandidateCount  = 100_000 // each is two columns of a table
)

func newClassifyCommand() *cli.Command {
	return &cli.Command{
		Name:      "classify",
		Usage:     `name the faces or objects in images, or say "unknown"`,
		ArgsUsage: "SOURCE...",
		Description: formatDescription(aboutSources+`

There is an answer for each image, in order, or for each face of a group photo.
A higher score is a better fit; the confidence is 0.5 at the threshold.
A video gets an answer for each visit of a face: MJPEG is read directly, from a
file or a live pipe, and other formats need ffmpeg.`,
			"sparsight classify visitor.jpg",
			"sparsight classify queries/ --top 3 --format json",
			"sparsight classify visitor.jpg --explain why/",
			"sparsight classify door.mp4",
			"cat frame.jpg | sparsight classify -"),
		Flags: slices.Concat([]cli.Flag{
			&cli.IntFlag{Name: "top", Usage: "show the `N` best classes", DefaultText: "1; in JSON, 5", Validator: requireBetween(1, maxCandidateCount)},
			&cli.BoolFlag{Name: "closed-set", Usage: "always name the best class, however poor its score"},
			newFalseAcceptFlag("the gallery's"),
			newMinFaceSizeFlag(),
			&cli.BoolFlag{Name: "per-frame", Usage: "in a video, answer for each face of each frame"},
			newFileFlag("explain", "draw the evidence for each answer into `DIR`"),
		}, newSourceFlags()),
		Action: newGalleryAction(1, unlimited, classifyImages),
	}
}

func classifyImages(ctx context.Context, c *call, gallery *pipeline.Gallery) error {
	queries := c.newSource(c.Args().Slice()...)
	options := c.getQuery()
	top := max(options.Top, 1)
	if err := c.noteIfUncalibrated(ctx, gallery); err != nil {
		return err
	}
	dir := c.String("explain")
	if dir == "" {
		return c.printAnswers(gallery.ClassifyAll(ctx, queries, options), top)
	}
	if err := c.printAnswers(explain.Save(dir, gallery.Explain(ctx, queries, options)), top); err != nil {
		return err
	}
	c.notef("the explanations are in %s", sanitize.Shell(dir))
	return nil
}

// noteIfUncalibrated says why nearly every answer is going to be unknown.
func (c *call) noteIfUncalibrated(ctx context.Context, gallery *pipeline.Gallery) error {
	model, err := gallery.Model(ctx)
	if err == nil && !model.IsCalibrated() && !c.Bool("closed-set") {
		c.notef(uncalibratedNote)
	}
	return err
}

func newVerifyCommand() *cli.Command {
	return &cli.Command{
		Name:      "verify",
		Usage:     "check whether images show one enrolled person or object",
		ArgsUsage: "LABEL SOURCE...",
		Description: formatDescription(aboutSources+`

An image is a match when LABEL is its best class and passes the threshold, and
otherwise unknown. Both exit 0: read the status.`,
			"sparsight verify alice visitor.jpg",
			"sparsight verify alice door/ --format json"),
		Flags:  slices.Concat([]cli.Flag{newFalseAcceptFlag("the gallery's"), newMinFaceSizeFlag()}, newSourceFlags()),
		Action: newGalleryAction(2, unlimited, runVerify),
	}
}

func runVerify(ctx context.Context, c *call, gallery *pipeline.Gallery) error {
	query := c.getQuery()
	var err error
	if query.Claim, err = source.CleanLabel(c.Args().First()); err != nil { // an empty claim would match everyone
		return err
	}
	if err := c.noteIfUncalibrated(ctx, gallery); err != nil {
		return err
	}
	return c.printAnswers(gallery.ClassifyAll(ctx, c.newSource(c.Args().Tail()...), query), 1)
}

// printAnswers gives each answer a row, with columns for its top candidates and the confidence in the first.
func (c *call) printAnswers(answers iter.Seq2[pipeline.Answer, error], top int) error {
	header := []string{"path", "status", "label", "box", "candidate", "score"}
	for rank := 2; rank <= top; rank++ {
		header = append(header, fmt.Sprint("candidate_", rank), fmt.Sprint("score_", rank))
	}
	header = append(header, "confidence")
	out := c.newVideoAwareWriter(header, "track", "first_frame", "last_frame", "frame")
	for answer, err := range answers {
		if err != nil {
			_ = out.flush() // the answers so far still hold
			return err
		}
		if answer.Status == pipeline.Failed {
			c.reject(answer.Path, answer.Err)
		}
		if err := out.add(answer, newAnswerRow(answer, len(header)), getPositionCells(answer.Video)); err != nil {
			return err
		}
	}
	return out.flush()
}

func newAnswerRow(a pipeline.Answer, columns int) row {
	cells := row{a.Path, string(a.Status), a.Label, formatGeometry(a.Box)}
	candidates := a.Candidates
	if a.Claim != nil {
		candidates = []pipeline.Candidate{*a.Claim}
	}
	for _, candidate := range candidates {
		cells = append(cells, candidate.Label, formatFixed(candidate.Score, scoreDecimals))
	}
	padded := make(row, columns)
	if copy(padded, cells); len(candidates) > 0 {
		padded[columns-1] = formatFixed(candidates[0].Confidence, confidenceDecimals)
	}
	return padded
}

// formatGeometry writes a box as ImageMagick's -crop reads it.
func formatGeometry(box image.Rectangle) string {
	if box.Empty() {
		return ""
	}
	return fmt.Sprintf("%dx%d%+d%+d", box.Dx(), box.Dy(), box.Min.X, box.Min.Y)
}
