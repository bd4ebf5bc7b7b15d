package main

import (
	"bytes"
	"errors"
	"fmt"
	"image"
	"image/jpeg"
	"image/png"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"testing"

	"github.com/rogpeppe/go-internal/testscript"

	"github.com/sparsight/sparsight/internal/synth"
)

func TestMain(m *testing.M) {
	testscript.Main(m, map[string]func(){"sparsight": main})
}

func TestScripts(t *testing.T) {
	testscript.Run(t, testscript.Params{
		Dir:                 "testdata/script",
		RequireExplicitExec: true,
		Setup: func(env *testscript.Env) error {
			env.Setenv("SPARSIGHT_KERNEL", os.Getenv("SPARSIGHT_KERNEL"))
			env.Setenv("GORACE", "atexit_sleep_ms=0") // or each run idles for a second
			env.Setenv("HF_HUB_OFFLINE", "1")
			return nil
		},
		Cmds: map[string]func(*testscript.TestScript, bool, []string){
			"exits":    command(exits),
			"face":     command(face),
			"faces":    command(faces),
			"scene":    command(scene),
			"object":   command(object),
			"mjpeg":    command(mjpeg),
			"truncate": command(truncate),
		},
	})
}

func command(do func(*testscript.TestScript, []string)) func(*testscript.TestScript, bool, []string) {
	return func(ts *testscript.TestScript, negated bool, args []string) {
		if negated {
			ts.Fatalf("this command cannot be negated")
		}
		do(ts, args)
	}
}

// exits CODE PROGRAM ARG... is exec for a program that must fail with that code.
func exits(ts *testscript.TestScript, args []string) {
	err := ts.Exec(args[1], args[2:]...)
	if exit, ok := errors.AsType[*exec.ExitError](err); !ok || exit.ExitCode() != parseInt(ts, args[0]) {
		ts.Fatalf("got %v, expected exit status %s", err, args[0])
	}
}

// face FILE PERSON SHOT [sunglasses|scarf] draws one aligned face.
func face(ts *testscript.TestScript, args []string) {
	disguise := map[string]synth.Disguise{"sunglasses": synth.Sunglasses, "scarf": synth.Scarf}[strings.Join(args[3:], "")]
	save(ts, args[0], synth.Face(parseInt(ts, args[1]), parseInt(ts, args[2]), disguise))
}

// faces DIR PEOPLE SHOTS draws DIR/p1/1.png and so on, counting both from 1.
func faces(ts *testscript.TestScript, args []string) {
	for person := 1; person <= parseInt(ts, args[1]); person++ {
		for shot := 1; shot <= parseInt(ts, args[2]); shot++ {
			save(ts, fmt.Sprintf("%s/p%d/%d.png", args[0], person, shot), synth.Face(person, shot, synth.None))
		}
	}
}

// scene FILE SHOT PERSON... draws a photo of people side by side.
func scene(ts *testscript.TestScript, args []string) {
	shot, people := parseInt(ts, args[1]), args[2:]
	var figures []synth.Figure
	for i, person := range people {
		figures = append(figures, synth.Figure{Person: parseInt(ts, person), Shot: shot, X: 400 * (2*i + 1) / (2 * len(people)), Y: 150, Height: 160})
	}
	save(ts, args[0], synth.Scene(400, 300, shot, figures...))
}

// object FILE SHAPE HUE SHOT draws an object.
func object(ts *testscript.TestScript, args []string) {
	save(ts, args[0], synth.Object(parseInt(ts, args[1]), parseInt(ts, args[2]), parseInt(ts, args[3])))
}

// mjpeg FILE PNG... writes a frame for each image, and a truncated one for the name "damaged".
func mjpeg(ts *testscript.TestScript, args []string) {
	var clip bytes.Buffer
	for _, name := range args[1:] {
		if name == "damaged" {
			ts.Check(jpeg.Encode(&clip, synth.Face(0, 0, synth.None), nil))
			clip.Truncate(clip.Len() - 500)
			continue
		}
		img, err := png.Decode(strings.NewReader(ts.ReadFile(name)))
		ts.Check(err)
		ts.Check(jpeg.Encode(&clip, img, nil))
	}
	ts.Check(os.WriteFile(ts.MkAbs(args[0]), clip.Bytes(), 0o666))
}

// truncate FILE cuts a file to half its length.
func truncate(ts *testscript.TestScript, args []string) {
	ts.Check(os.Truncate(ts.MkAbs(args[0]), int64(len(ts.ReadFile(args[0]))/2)))
}

func save(ts *testscript.TestScript, name string, img image.Image) {
	path := ts.MkAbs(name)
	ts.Check(os.MkdirAll(filepath.Dir(path), 0o777))
	ts.Check(os.WriteFile(path, synth.PNG(img), 0o666))
}

func parseInt(ts *testscript.TestScript, s string) int {
	n, err := strconv.Atoi(s)
	ts.Check(err)
	return n
}
