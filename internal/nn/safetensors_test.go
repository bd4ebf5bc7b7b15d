package nn

import (
	"bytes"
	"encoding/binary"
	"math"
	"slices"
	"strings"
	"testing"
)

// encodeSafetensors returns a file with a JSON header and float32 data.
func encodeSafetensors(header string, values ...float32) []byte {
	file := append(binary.LittleEndian.AppendUint64(nil, uint64(len(header))), header...)
	for _, v := range values {
		file = binary.LittleEndian.AppendUint32(file, math.Float32bits(v))
	}
	return file
}

func readSafetensor(file []byte, name string, shape ...int) ([]float32, error) {
	tensors, err := openSafetensors(bytes.NewReader(file), int64(len(file)))
	if err != nil {
		return nil, err
	}
	return tensors.readTensor(name, shape...)
}

const validSafetensorsHeader = `{"__metadata__":{"format":"pt"},"w":{"dtype":"F32","shape":[1,2],"data_offsets":[4,12]}}`

func TestSafetensorsReadsATensorAtItsOffset(t *testing.T) {
	actual, err := readSafetensor(encodeSafetensors(validSafetensorsHeader, 1, 2, 3, 4), "w", 1, 2)
	if expected := []float32{2, 3}; err != nil || !slices.Equal(actual, expected) {
		t.Errorf("read %v, %v; expected %v", actual, err, expected)
	}
}

func TestSafetensorsRejectsMalformedFiles(t *testing.T) {
	valid := encodeSafetensors(validSafetensorsHeader, 1, 2, 3)
	replace := func(old, replacement string) []byte {
		return encodeSafetensors(strings.Replace(validSafetensorsHeader, old, replacement, 1), 1, 2, 3)
	}
	for expected, file := range map[string][]byte{
		"reading the header size: EOF":     valid[:5],
		"exceeds 12 bytes":                 valid[:20],
		"header size 18446744073709551615": bytes.Repeat([]byte{0xff}, 64),
		"invalid header":                   replace("}}", "}"),
		"duplicate":                        replace("__metadata__", "w"),
		`tensor "w": not in the file`:      replace(`"w"`, `"v"`),
		`type is "F16"`:                    replace("F32", "F16"),
		"shape is [2 1], expected [1 2]":   replace("[1,2]", "[2,1]"),
		"offsets [-4 4] are not a range":   replace("[4,12]", "[-4,4]"),
		"within the 11 data bytes":         valid[:len(valid)-1],
		"12 bytes do not match":            replace("[4,12]", "[0,12]"),
		"value +Inf is not finite":         encodeSafetensors(validSafetensorsHeader, 1, 2, float32(math.Inf(1))),
	} {
		if _, err := readSafetensor(file, "w", 1, 2); err == nil || !strings.Contains(err.Error(), expected) {
			t.Errorf("error is %v, expected %q", err, expected)
		}
	}
}

func FuzzSafetensors(f *testing.F) {
	f.Add(encodeSafetensors(validSafetensorsHeader, 1, 2, 3))
	f.Add(encodeSafetensors(`{"w":{"dtype":"F32","shape":[4611686018427387905,-1],"data_offsets":[0,4]}}`, 1))
	f.Fuzz(func(t *testing.T, file []byte) {
		tensors, err := openSafetensors(bytes.NewReader(file), int64(len(file)))
		if err != nil {
			return
		}
		for name, entry := range tensors.entries {
			if values, _ := tensors.readTensor(name, entry.Shape...); 4*len(values) > len(file) {
				t.Errorf("read %d values from %d bytes", len(values), len(file))
			}
		}
	})
}
