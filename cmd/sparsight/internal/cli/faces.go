package cli

import (
	"context"
	"fmt"

	"github.com/urfave/cli/v3"

	"github.com/sparsight/sparsight/features"
	"github.com/sparsight/sparsight/internal/sanitize"
	"github.com/sparsight/sparsight/pipeline"
)

func newDetectCommand() *cli.Command {
	return &cli.Command{
		Name:      "detect",
		Usage:     "find the faces in images",
		ArgsUsage: "SOURCE...",
		Description: formatDescription(aboutImageSources+`

There is a row for each face, from left to right. JSON adds its five landmarks.
A video gives the faces of every frame.
No gallery is needed.`,
			"sparsight detect party.jpg",
			"sparsight detect photos/ --out faces/ --format json"),
		Flags: []cli.Flag{
			newFileFlag("out", "write a crop of each face into `DIR`, which must be new or empty"),
			newMinFaceSizeFlag(),
			&cli.StringFlag{
				Name: "features", Usage: "detect as a gallery of this `KIND` does; patches needs no download",
				DefaultText: "hybrid", Validator: requireOneOf(features.Kinds()...),
			},
			newExcludeFlag(),
		},
		Action: newAction(detectFaces),
	}
}

func newCompareCommand() *cli.Command {
	return &cli.Command{
		Name:      "compare",
		Usage:     "check whether two photos show the same person",
		ArgsUsage: "A B",
		Description: formatDescription(`It compares the most prominent face of each photo, and needs no gallery. A match
and a mismatch both exit 0: read the result.`,
			"sparsight compare passport.jpg selfie.jpg",
			"sparsight compare a.jpg b.jpg --false-accept 0.001 --format json"),
		Flags: []cli.Flag{
			&cli.FloatFlag{Name: "false-accept", Usage: "the `RATE` at which two different people may match", DefaultText: "0.01", Validator: requirePositive},
			newMinFaceSizeFlag(),
		},
		Action: newAction(compareFaces),
	}
}

func newClusterCommand() *cli.Command {
	return &cli.Command{
		Name:      "cluster",
		Usage:     "group the faces in photos by person",
		ArgsUsage: "SOURCE...",
		Description: formatDescription(aboutImageSources+`

There is a row for each face. Clusters are numbered from the largest, and a face
that joins no other has none. With --out, rename each directory to its person,
delete those that you do not need, and enrol the rest.`,
			"sparsight cluster photos/ --out people/",
			"sparsight enroll people/"),
		Flags: []cli.Flag{
			newFileFlag("out", "write each cluster's crops and contact sheet into `DIR`, which must be new or empty"),
			newMinFaceSizeFlag(),
			newExcludeFlag(),
		},
		Action: newAction(clusterFaces),
	}
}

func (c *call) getFaceOptions() pipeline.FaceOptions {
	return pipeline.FaceOptions{
		Models: c.getModelStore(), Progress: c.showGalleryProgress, Skipped: c.noteSkipped, VideoDone: c.noteVideo,
		BuiltIn: c.IsSet("features") && !features.UsesNetwork(c.String("features")), KeepCrops: c.IsSet("out"),
	}
}

// getFaceSources returns the SOURCE arguments, once --out is known to be usable.
func (c *call) getFaceSources() ([]string, error) {
	paths, err := c.getArguments(1, unlimited)
	if err == nil && c.IsSet("out") {
		err = createEmptyDirectory(c.String("out"))
	}
	return paths, err
}

// addFace writes a row for face, whose last cell is value. It reports an unusable input.
func (c *call) addFace(out *videoAwareWriter, face pipeline.Face, value any) error {
	if face.Status == pipeline.Failed {
		c.reject(face.Path, face.Err)
	}
	if face.Status != "" {
		value = nil
	}
	return out.add(face, row{face.Path, string(face.Status), formatGeometry(face.Box), value}, getFrameCells(face.Frame))
}

func detectFaces(ctx context.Context, c *call) error {
	paths, err := c.getFaceSources()
	if err != nil {
		return err
	}
	out, faceCount := c.newVideoAwareWriter([]string{"path", "status", "box", "confidence"}, "frame"), 0
	for face, err := range pipeline.Detect(ctx, c.newSource(paths...), c.getQuery(), c.getFaceOptions()) {
		if err == nil && face.Crop != nil {
			faceCount++
			err = writeCrop(c.String("out"), faceCount, face)
		}
		if err == nil {
			err = c.addFace(out, face, formatFixed(face.Confidence, confidenceDecimals))
		}
		if err != nil {
			_ = out.flush() // the rows so far still hold
			return err
		}
	}
	return out.flush()
}

func compareFaces(ctx context.Context, c *call) error {
	paths, err := c.getArguments(2, 2)
	if err != nil {
		return err
	}
	result, err := pipeline.Compare(ctx, c.newSource(paths[0]), c.newSource(paths[1]), c.getQuery(), c.getFaceOptions())
	if err != nil {
		return addDownloadHint(err)
	}
	return c.print(result, []string{"match", "score", "confidence"},
		[]row{{fmt.Sprint(result.Match), formatFixed(result.Score, scoreDecimals), formatFixed(result.Confidence, confidenceDecimals)}})
}

func clusterFaces(ctx context.Context, c *call) error {
	paths, err := c.getFaceSources()
	if err != nil {
		return err
	}
	faces, err := pipeline.Cluster(ctx, c.newSource(paths...), c.getQuery(), c.getFaceOptions())
	if err != nil {
		return addDownloadHint(err)
	}
	members := map[int][]pipeline.Face{}
	for _, face := range faces {
		if face.Cluster > 0 {
			members[face.Cluster] = append(members[face.Cluster], face)
		}
	}
	if c.IsSet("out") { // before the rows, so that a closed pipe cannot prevent it
		if err := writeClusters(ctx, c.String("out"), members); err != nil {
			return err
		}
	}
	out := c.newVideoAwareWriter([]string{"path", "status", "box", "cluster"})
	for _, face := range faces {
		var cluster any
		if face.Cluster > 0 {
			cluster = face.Cluster
		}
		if err := c.addFace(out, face, cluster); err != nil {
			return err
		}
	}
	defer c.notef("found %s", sanitize.Count(len(members), "cluster"))
	return out.flush()
}
