package nn

import (
	"encoding/binary"
	"fmt"
	"iter"
	"runtime"
	"unsafe"

	"google.golang.org/protobuf/encoding/protowire"
)

// maxFieldCount bounds the memory of a decoded file. A ResNet-100 has about 15,000 fields.
const maxFieldCount = 1 << 19

// A field is one record of a protobuf message.
type field struct {
	number   protowire.Number
	wireType protowire.Type
	bytes    []byte // the payload, without a length prefix
}

// A decoder reads protobuf messages and retains the first error.
type decoder struct {
	err        error
	fieldCount int
}

func (d *decoder) failf(format string, args ...any) {
	if d.err == nil {
		d.err = fmt.Errorf(format, args...)
	}
}

// countField charges one field against maxFieldCount, and reports whether decoding may continue.
func (d *decoder) countField() bool {
	if d.fieldCount++; d.fieldCount > maxFieldCount {
		d.failf("%w: more than %d protobuf fields", ErrTooLarge, maxFieldCount)
	}
	return d.err == nil
}

// iterateFields yields the fields of message until its end or the first error.
func (d *decoder) iterateFields(message []byte) iter.Seq[field] {
	return func(yield func(field) bool) {
		for len(message) > 0 && d.countField() {
			number, wireType, size := protowire.ConsumeField(message)
			if size < 0 {
				d.failf("%w: truncated or invalid protobuf", ErrMalformed)
				return
			}
			_, _, tagSize := protowire.ConsumeTag(message)
			payload := message[tagSize:size]
			if wireType == protowire.BytesType {
				payload, _ = protowire.ConsumeBytes(payload)
			}
			if message = message[size:]; !yield(field{number, wireType, payload}) {
				return
			}
		}
	}
}

// findField returns the payload of the last field at a path of nested field numbers, or nil.
func (d *decoder) findField(message []byte, path ...protowire.Number) []byte {
	for _, number := range path {
		var payload []byte
		for f := range d.iterateFields(message) {
			if f.number == number {
				payload = f.bytes
			}
		}
		message = payload
	}
	return message
}

// appendInts appends the varints in payload, which is one value or a packed
// list. Values saturate at 2^30, so that a sum of two fits an int32.
func (d *decoder) appendInts(values []int, payload []byte) []int {
	for len(payload) > 0 && d.countField() {
		v, size := protowire.ConsumeVarint(payload)
		if size < 0 {
			d.failf("%w: invalid varint", ErrMalformed)
			break
		}
		values, payload = append(values, saturateInt(int64(v))), payload[size:]
	}
	return values
}

func saturateInt(v int64) int { return int(min(max(v, -1<<30+1), 1<<30-1)) }

// decodeInt returns the first varint in payload, or 0.
func (d *decoder) decodeInt(payload []byte) int { return append(d.appendInts(nil, payload), 0)[0] }

// decodeFloats returns the little-endian float32 values in payload.
func decodeFloats(payload []byte) []float32 {
	values := make([]float32, len(payload)/4)
	_, _ = binary.Decode(payload, binary.LittleEndian, values) // payload is long enough
	return values
}

// viewFloats is decodeFloats without the copy, on the little-endian CPUs that allow unaligned loads.
func viewFloats(payload []byte) []float32 {
	if len(payload) < 4 || runtime.GOARCH != "amd64" && runtime.GOARCH != "arm64" {
		return decodeFloats(payload)
	}
	return unsafe.Slice((*float32)(unsafe.Pointer(&payload[0])), len(payload)/4)
}
