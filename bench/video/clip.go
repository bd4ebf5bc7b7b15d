package main

import (
	"bytes"
	"context"
	"image"
	"image/jpeg"
	"math"
	"math/rand/v2"

	"github.com/disintegration/imaging"
	"golang.org/x/image/draw"
	"golang.org/x/image/math/f64"
)

// lfwFaceWidth is the usual width of the face in one of LFW's 250x250 photos.
const lfwFaceWidth = 95

// composeClip returns the visits as MJPEG.
func composeClip(ctx context.Context, visits []visit) ([]byte, error) {
	var clip bytes.Buffer
	random := rand.New(rand.NewPCG(3, 4))
	for _, v := range visits {
		for i, item := range v.photos {
			err := item.WithImage(ctx, func(photo image.Image) error {
				// At twice the final size, so that each frame's resampling is cheap and does not alias.
				reduced := imaging.Resize(photo, int(2*250**faceWidth/lfwFaceWidth), 0, imaging.Box)
				for range (*frameCount + i) / len(v.photos) { // these sum to frameCount
					if err := jpeg.Encode(&clip, renderFrame(reduced, random), &jpeg.Options{Quality: 40}); err != nil {
						return err
					}
				}
				return nil
			})
			if err != nil {
				return nil, err
			}
		}
	}
	return clip.Bytes(), nil
}

// renderFrame halves photo, with up to 10% of scale, 6 degrees of roll and 2 pixels of shift
// at random. It then blurs it, adds noise, and centres it in a grey frame.
func renderFrame(photo image.Image, random *rand.Rand) image.Image {
	jitter := func(limit float64) float64 { return limit * (2*random.Float64() - 1) }
	side := photo.Bounds().Dx() / 2
	scale, centre := 0.5*(1+jitter(0.1)), float64(side)
	sin, cos := math.Sincos(jitter(6 * math.Pi / 180))
	a, b := scale*cos, scale*sin
	transform := f64.Aff3{a, -b, centre*(0.5-a+b) + jitter(2), b, a, centre*(0.5-a-b) + jitter(2)}
	moved := newGreyImage(side, side)
	draw.BiLinear.Transform(moved, transform, photo, photo.Bounds(), draw.Src, nil)
	degraded := imaging.Blur(moved, *blur+jitter(*blur/3))
	for i, level := range degraded.Pix {
		if i%4 != 3 {
			degraded.Pix[i] = uint8(min(max(float64(level)+*noise*random.NormFloat64(), 0), 255))
		}
	}
	frame := newGreyImage(*frameWidth, *frameWidth*3/4)
	draw.Draw(frame, degraded.Rect.Add(frame.Rect.Max.Sub(degraded.Rect.Max).Div(2)), degraded, image.Point{}, draw.Src)
	return frame
}

func newGreyImage(width, height int) *image.RGBA {
	return &image.RGBA{Pix: bytes.Repeat([]byte{128, 128, 128, 255}, width*height), Stride: 4 * width, Rect: image.Rect(0, 0, width, height)}
}
