package main

import (
	"bytes"
	"errors"
	"fmt"
	"image"
	"image/jpeg"
	"math"
	"math/rand/v2"
	"os"
	"path/filepath"

	"github.com/sparsight/sparsight/internal/kernel"
	"github.com/sparsight/sparsight/internal/synth"
	"github.com/sparsight/sparsight/matrix"
	"github.com/sparsight/sparsight/pipeline/matrixfile"
)

const (
	shotCount       = 3 // enrolled for each class
	framesPerClass  = 3
	signalsPerClass = 500
	signalDims      = 64
	atomsPerClass   = 16
)

// input is a set of files whose sizes are proportional to classCount. Its strings are paths.
type input struct {
	classCount             int
	people                 string // a directory of photos for each class
	probes                 string // a directory with one more photo of each class
	pair                   [2]string
	video                  string
	signalsFile, atomsFile string
	signals, atoms         matrix.Matrix
}

func formatLabel(class int) string { return fmt.Sprint("person-", class) }

func drawInput(directory string, classCount int) (_ *input, err error) {
	save := func(name string, data []byte) (path string) {
		path = filepath.Join(directory, name)
		err = errors.Join(err, os.MkdirAll(filepath.Dir(path), 0o700), os.WriteFile(path, data, 0o600))
		return path
	}
	saveMatrix := func(name string, m matrix.Matrix) (path string) {
		var file bytes.Buffer
		err = errors.Join(err, matrixfile.WriteNPY(&file, m))
		return save(name, file.Bytes())
	}
	in := &input{
		classCount: classCount, people: filepath.Join(directory, "people"), probes: filepath.Join(directory, "probes"),
		signals: drawUnitRows(classCount*signalsPerClass, 1), atoms: drawUnitRows(classCount*atomsPerClass, 2),
	}
	var video []byte
	for class := range classCount {
		for shot := range shotCount {
			save(fmt.Sprintf("people/%s/%d.jpg", formatLabel(class), shot), drawPhoto(class, shot, 480))
		}
		probe := drawPhoto(class, shotCount, 480)
		save(fmt.Sprintf("probes/%d.jpg", class), probe)
		video = append(video, bytes.Repeat(probe, framesPerClass)...)
	}
	for shot := range in.pair { // their pixel count grows with classCount
		in.pair[shot] = save(fmt.Sprintf("pair-%d.jpg", shot), drawPhoto(0, shot, int(150*math.Sqrt(float64(classCount)))))
	}
	in.video, in.signalsFile, in.atomsFile = save("video.mjpeg", video), saveMatrix("signals.npy", in.signals), saveMatrix("atoms.npy", in.atoms)
	return in, err
}

// drawPhoto returns a 4:3 JPEG file of one person.
func drawPhoto(person, shot, height int) []byte {
	size := image.Pt(height*4/3, height)
	figure := synth.Figure{Person: person, Shot: shot, X: size.X/2 + (shot-1)*height/12, Y: height / 2, Height: height / 2}
	var file bytes.Buffer
	_ = jpeg.Encode(&file, synth.Scene(size.X, size.Y, person*(shotCount+1)+shot, figure), &jpeg.Options{Quality: 90}) // a buffer cannot fail
	return file.Bytes()
}

func drawUnitRows(rowCount int, seed uint64) matrix.Matrix {
	m, random := matrix.New(rowCount, signalDims), rand.New(rand.NewPCG(seed, 0))
	for i := range m.Data {
		m.Data[i] = float32(random.NormFloat64())
	}
	kernel.NormalizeRows(m)
	return m
}
