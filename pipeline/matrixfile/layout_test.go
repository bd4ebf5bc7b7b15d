package matrixfile

import (
	"archive/zip"
	"bytes"
	"encoding/binary"
	"errors"
	"fmt"
	"os"
	"slices"
	"strings"
	"testing"

	"github.com/sparsight/sparsight/pipeline/internal/ndarray"
)

var arrayFiles = map[string]string{
	"name,embedding\nann,\"[0.5, 2]\"\nbob,\"[1.5, -3]\"\n":                                 annAndBob,
	"name,embedding\nann,[ 0.5  2. ]\nbob,\"[ 1.5\n -3. ]\"\n":                              annAndBob,
	"id,name,embedding\n1,ann,[0.5, 2]\n2,bob,[1.5, -3]\n":                                  annAndBob,
	"ann\t{0.5,2}\nbob\t{1.5,-3}\n":                                                         annAndBob,
	"label,v\nann,0.5 2\nbob,1.5 -3\n":                                                      annAndBob,
	"label,v\nann,\"tensor([[0.5, 2]])\"\nbob,\"tensor([[1.5, -3]])\"\n":                    annAndBob,
	"{\"label\": \"ann\", \"v\": [0.5, 2]}\n{\"v\": [1.5, -3], \"label\": \"b\\u006fb\"}\n": annAndBob,
	`{"labels": ["ann", "bob"], "vectors": [[0.5, 2], [1.5, -3]]}`:                          annAndBob,
	`{"a": [0.5, 1.5], "b": [2, -3], "class": ["ann", "bob"]}`:                              annAndBob,
	`{"label": [0, 1], "a": [0.5, 1.5, 2]}`:                                                 `the columns "label" and "a" have 2 and 3 values`,
	`[["ann", 0.5, 2], ["bob", 1.5, -3]]`:                                                   annAndBob,
	"[0.5, 2, 1]\n[1.5, -3, 2]\n":                                                           "[[0.5 2 1] [1.5 -3 2]] []",
	"[[0.5, 2],\n [1.5, -3]]\n":                                                             "[[0.5 2] [1.5 -3]] []",
	"[[0.5 2]\n [1.5 -3]]\n":                                                                "[[0.5 2] [1.5 -3]] []",
	"(0.5, 2),\n(1.5, -3),\n":                                                               "[[0.5 2] [1.5 -3]] []",
	"ann,\"[0.5, 2]\"\nbob,[1.5]\n":                                                         "column 2: the array has 1 elements where the first row's has 2",
	"{\"v\": [null, 2]}\n{\"v\": [1, 2]}\n":                                                 `row 1 (line 2), column 1: "null" is not a number`,
	"ann,[0.5 ... 2]\nbob,[1.5 ... 3]\n":                                                    `"..." is not a number`,
	"ann,\"[[1, 2], [3, 4]]\"\n":                                                            `"2]" is not a number`,
	"{\"v\": [1, 2]}\n{\"v\": [1, 2], \"w\": 3}\n":                                          `record 2: the key "w" is not in the first record`,
	"{\"v\": [1, 2]}\n{\"v\": [1,":                                                          "invalid JSON",
}

func TestCellsThatHoldArrays(t *testing.T) {
	for text, expected := range arrayFiles {
		expectContains(t, text, describeResult(Parse("x.csv", []byte(text), Options{DataSet: true})), expected)
	}
}

func TestNoColumnOfNumbersIsDropped(t *testing.T) {
	for text, expected := range map[string]string{
		"a,b,label\nmm,mm,\n0.5,2,ann\n1.5,-3,bob\n":                  annAndBob,
		"a,b,label\nmm,kg,-\n0.5,2,ann\n1.5,-3,bob\n":                 annAndBob,
		"a,b\n0.5,2,ann\n1.5,-3,bob\n":                                annAndBob,
		"a,b,\n0.5,2,ann\n1.5,-3,bob\n":                               annAndBob,
		"a,b,id,label\n0.5,2,1,ann\n1.5,-3,2,bob\n":                   annAndBob,
		"index,b,label\n0.5,2,ann\n1.5,-3,bob\n":                      annAndBob,
		"a,b,label\n0.5mm,2,ann\n1.5mm,-3,bob\n":                      `column 1: "0.5mm" is not a number`,
		"a,b,label\n1,12 kg,ann\n2,13 kg,bob\n":                       `column 2: "12 kg" is not a number`,
		"a,b,label\n1,np.float32(0.5),ann\n":                          `column 2: "np.float32(0.5)" is not a number`,
		"a,b,label\nNA,NA,ann\n1.5,-3,bob\n":                          `row 1 (line 2), column 1: "NA" is not a number`,
		"a,b,label\n" + strings.Repeat("low,1,x\n", 30) + "0.5,1,x\n": `column 1: "low" is not a number`,
	} {
		expectContains(t, text, describeResult(Parse("x.csv", []byte(text), Options{Labelled: true, DataSet: true})), expected)
	}
}

func TestHeadingsThatAreNumbers(t *testing.T) {
	for text, expected := range map[string]string{
		"label,400,410.5,421\nann,1,5,2\n": `[[1 5 2]] ["ann"]`,
		"3,2,1,class\n1,5,2,ann\n":         `[[1 5 2]] ["ann"]`,
		"person,1,2,3\nperson,1,5,2\n":     `[[1 2 3] [1 5 2]] ["person" "person"]`,
		"person,1,5,2\ndog,1,2,3\n":        `[[1 5 2] [1 2 3]] ["person" "dog"]`,
	} {
		expectContains(t, text, describeResult(Parse("x.csv", []byte(text), Options{Labelled: true, DataSet: true})), expected)
	}
}

func TestLayoutAccountsForEveryColumn(t *testing.T) {
	const text = "My study\nid,a,b,note,c,label\n,mm,mm,,mm,\n1,0.5,2,x,1,ann\n2,1.5,-3,y,1,bob\nTotal,2,-1,,2,\n"
	table, err := Parse("x.csv", []byte(text), Options{Labelled: true, DataSet: true})
	if err != nil {
		t.Fatal(err)
	}
	expectContains(t, "layout", fmt.Sprint(table.Layout), `{columns 2-3 ("a" to "b"), column 5 ("c") column 6 ("label") `+
		`[column 1 ("id"): row numbers column 4 ("note"): text line 1: above the data line 3: above the data line 6: totals]}`)
}

func TestNoArraySilentlyReplacesAnother(t *testing.T) {
	little := binary.LittleEndian
	matrix, integers := encodeNPY("<f4", "False", "(2, 3)", little, []float32{1, 2, 3, 4, 5, 6}), encodeNPY("<i4", "False", "(2,)", little, []int32{0, 1})
	pickled := encodeNPY("|O", "False", "(2,)", little, []byte("pickle"))
	for expected, arrays := range map[string]map[string][]byte{
		"labels (2) cannot be read as labels: pickled": {"X": matrix, "labels": pickled, "fold": integers},
		"save the labels as strings":                   {"X": matrix, "who": pickled, "fold": integers},
		"y (2) cannot be read as labels":               {"X": matrix, "y": encodeNPY("<f4", "False", "(2,)", little, []float32{0.5, 1}), "fold": integers},
		"neither a vector nor a one-hot":               {"X": matrix, "labels": encodeNPY("<i4", "False", "(2, 2)", little, []int32{1, 7, 2, 8}), "fold": integers},
		`["0" "1"]`:                                    {"X": matrix, "paths": pickled, "y": integers},
		"features (2): pickled":                        {"features": pickled, "boxes": matrix, "y": integers},
		"SciPy sparse matrices are not supported":      {"data": integers, "format": integers, "shape": integers, "row": integers, "col": integers},
	} {
		var file bytes.Buffer
		archive := zip.NewWriter(&file)
		for name, data := range arrays {
			w, _ := archive.Create(name + ".npy")
			_, _ = w.Write(data)
		}
		archive.Close()
		expectContains(t, expected, describeResult(Parse("x.npz", file.Bytes(), Options{Labelled: true, DataSet: true})), expected)
	}
}

func TestBatchesEqualTheWholeMatrix(t *testing.T) {
	t.Chdir(t.TempDir())
	values := []float64{1, 2, 3, 4, 5, 6, 7, 8, 9, 10}
	for name, data := range map[string][]byte{
		"streamed.npy": encodeNPY(">f8", "False", "(5, 2)", binary.BigEndian, values),
		"fortran.npy":  encodeNPY("<i2", "True", "(5, 2)", binary.LittleEndian, []int16{1, 3, 5, 7, 9, 2, 4, 6, 8, 10}),
		"loaded.csv":   []byte("1,2\n3,4\n5,6\n7,8\n9,10\n"),
	} {
		reader, err := OpenBatches(writeFile(t, name, data))
		if err != nil {
			t.Fatal(err)
		}
		var batches [][]float32
		for batch, err := range reader.Batches(2) {
			if err != nil {
				t.Fatal(err)
			}
			batches = append(batches, slices.Clone(batch.Data[:batch.Rows*batch.Cols]))
		}
		expectContains(t, name, fmt.Sprint(batches, reader.file != nil, reader.Close()), fmt.Sprint("[[1 2 3 4] [5 6 7 8] [9 10]] ", name != "loaded.csv", nil))
	}
}

func writeFile(t *testing.T, name string, data []byte) string {
	if err := os.WriteFile(name, data, 0o600); err != nil {
		t.Fatal(err)
	}
	return name
}

func TestOversizedFilesAreRejectedUnread(t *testing.T) {
	t.Chdir(t.TempDir())
	if err := os.Truncate(writeFile(t, "x.csv", bytes.Repeat([]byte("1,2\n"), 2000)), MaxTextBytes+1); err != nil {
		t.Fatal(err)
	}
	writeFile(t, "x.npy", encodeNPY("<f8", "False", "(300000, 1000)", binary.LittleEndian, []byte{}))
	for name, expected := range map[string]error{"x.csv": ErrTextTooLarge, "x.npy": ndarray.ErrTooLarge} {
		if _, err := Read(name, Options{}); !errors.Is(err, expected) {
			t.Errorf("%s: got %v", name, err)
		}
	}
}
