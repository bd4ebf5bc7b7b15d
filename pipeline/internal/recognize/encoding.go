package recognize

import (
	"encoding/binary"
	"fmt"
	"math"
	"strings"

	"github.com/sparsight/sparsight/classify"
	"github.com/sparsight/sparsight/internal/binenc"
	"github.com/sparsight/sparsight/internal/kernel"
)

// MarshalBinary returns the crop or the vector, losslessly.
func (c Content) MarshalBinary() ([]byte, error) {
	if c.Vector != nil {
		return binenc.AppendFloats(nil, c.Vector), nil
	}
	return c.Crop.MarshalBinary()
}

// UnmarshalContent is the inverse of [Content.MarshalBinary].
func (p *Preprocessor) UnmarshalContent(data []byte) (c Content, err error) {
	if p.config.Features != MatrixFeatures {
		err = c.Crop.UnmarshalBinary(data)
		return c, err
	}
	if len(data) != 4*p.config.Dims {
		return c, binenc.ErrCorrupt
	}
	c.Vector = make([]float32, p.config.Dims)
	binenc.CopyFloats(c.Vector, data)
	return c, nil
}

// packFeatures returns a step and a 16-bit multiple of it for each feature, which halves
// the file and is far more precise than the pixels were.
func packFeatures(v []float32) []byte {
	const roundingBias = 3 << 22 // adding it leaves the nearest integer in a float's low bits
	largest := v[kernel.ArgMaxAbs(v)]
	step := max(largest, -largest, 1e-30) / math.MaxInt16
	packed := make([]byte, 4+2*len(v))
	binary.LittleEndian.PutUint32(packed, math.Float32bits(step))
	inverse := 1 / step
	for i, x := range v {
		binary.LittleEndian.PutUint16(packed[4+2*i:], uint16(math.Float32bits(x*inverse+roundingBias)))
	}
	return packed
}

// UnpackFeatures fills dst from a result of [Preprocessor.ExtractSample]. It returns
// [binenc.ErrCorrupt] unless packed holds len(dst) finite values.
func UnpackFeatures(dst []float32, packed []byte) error {
	if len(packed) != 4+2*len(dst) {
		return binenc.ErrCorrupt
	}
	step := math.Float32frombits(binary.LittleEndian.Uint32(packed))
	if !(step > 0 && step < math.MaxFloat32/math.MaxInt16) {
		return binenc.ErrCorrupt
	}
	for i := range dst {
		dst[i] = step * float32(int16(binary.LittleEndian.Uint16(packed[4+2*i:])))
	}
	return nil
}

// ModelVersion identifies the features of all groups and the format of a model's records.
func (p *Preprocessor) ModelVersion() string {
	var version strings.Builder
	fmt.Fprintf(&version, "model %d;", classify.FormatVersion)
	for _, group := range p.schema.Groups {
		fmt.Fprintf(&version, "%s %s %dx%d;", group.Name, group.Version, group.SampleViewCount(), group.Width())
	}
	return version.String()
}

// MarshalShared returns the stored form of everything but [classify.Model.Classes].
func (r *Recognizer) MarshalShared() ([]byte, error) {
	var transform []byte
	geometry, err := r.cropper.Geometry.MarshalBinary()
	if err == nil && r.transform != nil {
		transform, err = r.transform.MarshalBinary()
	}
	var w binenc.Writer
	for _, field := range [][]byte{[]byte(r.preprocessor.ModelVersion()), geometry, transform, r.model.MarshalShared()} {
		w.Bytes(field)
	}
	return w, err
}

// Load restores a recognizer. After any error, it has to be fitted again.
func Load(p *Preprocessor, shared []byte, classes []classify.StoredClass) (*Recognizer, error) {
	record := binenc.NewReader(shared)
	version, geometry, transform, model := record.Bytes(), record.Bytes(), record.Bytes(), record.Bytes()
	if err := record.Close(); err != nil {
		return nil, err
	}
	if string(version) != p.ModelVersion() {
		return nil, classify.ErrVersion
	}
	r := newRecognizer(p)
	err := r.cropper.Geometry.UnmarshalBinary(geometry)
	if transformer := p.getTransformer(); err == nil && transformer != nil {
		r.transform, err = transformer.Load(transform)
	}
	if err == nil {
		r.model, err = classify.Load(p.getModelSchema(), model, classes)
	}
	if err != nil {
		return nil, err
	}
	return r, nil
}
