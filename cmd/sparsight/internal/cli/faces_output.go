package cli

import (
	"bytes"
	"context"
	"fmt"
	"image"
	"image/color"
	"image/draw"
	"image/jpeg"
	"io"
	"math"
	"os"
	"path/filepath"
	"regexp"
	"strconv"
	"strings"

	"github.com/disintegration/imaging"

	"github.com/sparsight/sparsight/internal/atomicfile"
	"github.com/sparsight/sparsight/internal/parallel"
	"github.com/sparsight/sparsight/internal/sliceutil"
	"github.com/sparsight/sparsight/internal/usererror"
	"github.com/sparsight/sparsight/pipeline"
	"github.com/sparsight/sparsight/pipeline/source"
)

var faceFileOptions = atomicfile.Options{Private: true, NoSync: true}

// createEmptyDirectory refuses a directory that has entries: crops of an earlier run
// would be mixed with those of other people.
func createEmptyDirectory(path string) error {
	if err := os.MkdirAll(path, 0o700); err != nil {
		return usererror.Hint(err, "give --out a directory that you can write to")
	}
	entries, err := os.ReadDir(path)
	if len(entries) > 0 {
		return usererror.Hint(fmt.Errorf("%s is not empty", path), "give --out a new directory")
	}
	return err
}

var unsafeNameCharacters = regexp.MustCompile(`[^\pL\pM\pN_-]+`)

// writeCrop writes face's crop into directory, named by number and by its input's stem.
func writeCrop(directory string, number int, face pipeline.Face) error {
	stem := strings.TrimSuffix(filepath.Base(face.Path), filepath.Ext(face.Path))
	name := fmt.Sprintf("%04d-%.48s.jpg", number, unsafeNameCharacters.ReplaceAllString(stem, "_"))
	return atomicfile.WriteBytes(filepath.Join(directory, name), faceFileOptions, face.Crop)
}

// writeClusters writes a subdirectory of crops for each cluster, numbered from 1, and a
// contact sheet beside it.
func writeClusters(ctx context.Context, directory string, members map[int][]pipeline.Face) error {
	digitCount := len(strconv.Itoa(len(members)))
	return parallel.For(ctx, len(members), func(_, i int) error {
		faces, path := members[i+1], filepath.Join(directory, fmt.Sprintf("cluster-%0*d", digitCount, i+1))
		if err := os.Mkdir(path, 0o700); err != nil {
			return err
		}
		for j, face := range faces {
			if err := writeCrop(path, j+1, face); err != nil {
				return err
			}
		}
		return atomicfile.Write(path+source.ContactSheetSuffix, faceFileOptions, func(w io.Writer) error { return encodeContactSheet(w, faces) })
	})
}

// encodeContactSheet writes a JPEG grid of up to 100 of the faces.
func encodeContactSheet(w io.Writer, faces []pipeline.Face) error {
	const maxFaceCount, side, gap = 100, 96, 4
	faces = sliceutil.SampleEvenly(faces, maxFaceCount)
	columnCount := int(math.Ceil(math.Sqrt(float64(len(faces)))))
	rowCount := (len(faces) + columnCount - 1) / columnCount
	sheet := imaging.New(gap+columnCount*(side+gap), gap+rowCount*(side+gap), color.White)
	for i, face := range faces {
		crop, err := jpeg.Decode(bytes.NewReader(face.Crop))
		if err != nil {
			return err
		}
		cell := image.Rect(gap, gap, gap+side, gap+side).Add(image.Pt(i%columnCount, i/columnCount).Mul(side + gap))
		draw.Draw(sheet, cell, imaging.Resize(crop, side, side, imaging.Box), image.Point{}, draw.Src)
	}
	return jpeg.Encode(w, sheet, &jpeg.Options{Quality: 85})
}
