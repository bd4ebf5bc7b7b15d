package evaluate

import (
	"fmt"
	"image"
	"image/color"
	"image/draw"
	"math"
	"strings"
	"testing"

	"pgregory.net/rapid"
)

// measureOcclusion occludes a picture of a grey that no occluder paints, and returns how
// many pixels changed and their bounds.
func measureOcclusion(o Occlusion, bounds, area image.Rectangle, seed uint64) (count int, covered image.Rectangle) {
	grey := color.Gray16{Y: 0x1234}
	img := image.NewGray16(bounds)
	draw.Draw(img, bounds, image.NewUniform(grey), image.Point{}, draw.Src)
	out := o.apply(img, area, nil, newRandom(seed, 0, ""))
	for y := bounds.Min.Y; y < bounds.Max.Y; y++ {
		for x := bounds.Min.X; x < bounds.Max.X; x++ {
			if out.At(x, y) != img.At(x, y) {
				count, covered = count+1, covered.Union(image.Rect(x, y, x+1, y+1))
			}
		}
	}
	return count, covered
}

func TestOccludersCoverTheirFraction(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		o := Occlusion{rapid.SampledFrom([]string{"block", "noise", "pixels", "eyes", "mouth"}).Draw(t, "kind"), float64(rapid.IntRange(0, 20).Draw(t, "twentieths")) / 20}
		w, h := rapid.IntRange(1, 50).Draw(t, "width"), rapid.IntRange(1, 50).Draw(t, "height")
		area := image.Rect(5, 7, 5+w, 7+h)
		count, covered := measureOcclusion(o, area.Inset(-3), area, rapid.Uint64().Draw(t, "seed"))
		margin := float64(max(w, h)) // sides are whole pixels
		if o.Kind == "pixels" {
			margin = 0.5
		}
		if math.Abs(float64(count)-o.Fraction*float64(w*h)) > margin || !covered.In(area) {
			t.Fatalf("%d pixels changed, within %v", count, covered)
		}
	})
}

func TestWhereOccludersLie(t *testing.T) {
	drawFace := image.Rect(0, 0, 80, 100)
	if _, drawBand := measureOcclusion(Occlusion{"eyes", 0.2}, drawFace, drawFace, 0); drawBand != image.Rect(0, 25, 80, 45) {
		t.Errorf("the eye band is %v", drawBand)
	}
	if _, drawBand := measureOcclusion(Occlusion{"mouth", 0.5}, drawFace, drawFace, 0); drawBand != image.Rect(0, 50, 80, 100) {
		t.Errorf("the mouth band is %v", drawBand)
	}
	_, drawSplit := measureOcclusion(Occlusion{"block", 0.2}, drawFace, drawFace, 1)
	_, other := measureOcclusion(Occlusion{"block", 0.2}, drawFace, drawFace, 2)
	if drawSplit.Size() != image.Pt(40, 40) || drawSplit == other {
		t.Errorf("two seeds put the block at %v and %v", drawSplit, other)
	}
}

func TestBlockShowsThePicture(t *testing.T) {
	red, picture := color.RGBA{255, 0, 0, 255}, image.NewRGBA(image.Rect(0, 0, 1, 1))
	picture.Set(0, 0, red)
	img := image.NewRGBA(image.Rect(0, 0, 8, 8))
	out := Occlusion{"block", 0.5}.apply(img, img.Rect, picture, newRandom(0, 0, ""))
	if out.At(4, 4) != red || img.At(4, 4) == red {
		t.Errorf("the centre is %v, and the original's is %v", out.At(4, 4), img.At(4, 4))
	}
}

func TestParseOcclusions(t *testing.T) {
	actual, err := ParseOcclusions("block:0,.5,eyes:0.2")
	if expected := "[block:0 block:0.5 eyes:0.2]"; err != nil || fmt.Sprint(actual) != expected {
		t.Errorf("got %v, %v; expected %s", actual, err, expected)
	}
	for _, bad := range []string{"", "block", "0.5", "block:50", "block:-1", "block:0.5,"} {
		if _, err := ParseOcclusions(bad); err == nil || !strings.Contains(err.Error(), "is not an occlusion") {
			t.Errorf("%q: got %v, expected an error about the occlusion", bad, err)
		}
	}
}
