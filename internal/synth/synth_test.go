package synth

import (
	"bytes"
	"image"
	"testing"
)

func computeDistance(a, b image.Image, area image.Rectangle) (sum int) {
	for y := area.Min.Y; y < area.Max.Y; y++ {
		for x := area.Min.X; x < area.Max.X; x++ {
			_, p, _, _ := a.At(x, y).RGBA()
			_, q, _, _ := b.At(x, y).RGBA()
			sum += int(max(p, q)-min(p, q)) >> 8
		}
	}
	return sum / (area.Dx() * area.Dy())
}

func TestPicturesDependOnlyOnTheirArguments(t *testing.T) {
	for name, draw := range map[string]func(int) image.Image{
		"person": func(i int) image.Image { return Face(i, 0, None) },
		"shot":   func(i int) image.Image { return Face(0, i, Scarf) },
		"room":   func(i int) image.Image { return Scene(80, 60, i, Figure{X: 70, Y: 5, Height: 40, Tilt: 10}) },
		"hue":    func(i int) image.Image { return Object(0, i, 0) },
	} {
		if !bytes.Equal(PNG(draw(1)), PNG(draw(1))) {
			t.Errorf("the same %s gave two pictures", name)
		}
		if bytes.Equal(PNG(draw(1)), PNG(draw(2))) {
			t.Errorf("another %s gave the same picture", name)
		}
	}
}

func TestDisguisesCoverOnlyTheirPart(t *testing.T) {
	eyes, mouth := image.Rect(25, 60, 95, 78), image.Rect(35, 110, 85, 135)
	for disguise, parts := range map[Disguise][2]image.Rectangle{Sunglasses: {eyes, mouth}, Scarf: {mouth, eyes}} {
		bare, covered := Face(1, 1, None), Face(1, 1, disguise)
		if hidden, shown := computeDistance(bare, covered, parts[0]), computeDistance(bare, covered, parts[1]); hidden < 20 || shown != 0 {
			t.Errorf("disguise %d changes its own part by %d levels and the other by %d", disguise, hidden, shown)
		}
	}
}

func BenchmarkFace(b *testing.B) {
	for person := 0; b.Loop(); person++ {
		Face(person, 0, None)
	}
}
