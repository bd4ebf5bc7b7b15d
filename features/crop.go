package features

import "image"

// Point is a position in pixels. The centre of the top left pixel is (0, 0).
type Point struct {
	X float32 `json:"x"`
	Y float32 `json:"y"`
}

// Landmarks are a face's right eye, left eye, nose tip, and right and left mouth
// corners. Right and left are the subject's.
type Landmarks [5]Point

// ToComplex returns the landmarks in the complex plane, with the centre of the top left
// pixel at 0.5+0.5i, as in package draw.
func (l Landmarks) ToComplex() []complex128 {
	points := make([]complex128, len(l))
	for i, p := range l {
		points[i] = complex(float64(p.X)+0.5, float64(p.Y)+0.5)
	}
	return points
}

// Crop is the image region from which features are extracted. It may share pixels
// with the image that it was cut from.
type Crop struct {
	Image  image.Image     // *image.Gray, *image.Gray16, *image.RGBA, or *image.YCbCr for a detected face
	Window image.Rectangle // the bounds of Image without its margin
	// Landmarks are in Image's coordinates. They are zero unless a face was detected.
	Landmarks Landmarks
	// Occluded is a region of Window whose blocks are zeroed, so that they are not learned.
	Occluded Region
}

// Subject returns the pixels in Window.
func (c Crop) Subject() image.Image {
	if c.Window == c.Image.Bounds() {
		return c.Image
	}
	return c.Image.(interface {
		SubImage(image.Rectangle) image.Image
	}).SubImage(c.Window)
}
