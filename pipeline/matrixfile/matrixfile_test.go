package matrixfile

import (
	"bytes"
	"encoding/binary"
	"errors"
	"fmt"
	"math"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"codeberg.org/sbinet/npyio"
	"gonum.org/v1/gonum/mat"

	"github.com/sparsight/sparsight/internal/realdata"
	"github.com/sparsight/sparsight/internal/usererror"
	"github.com/sparsight/sparsight/matrix"
	"github.com/sparsight/sparsight/pipeline/internal/ndarray"
)

// describeResult puts a result on one line: rows, labels and parts, or error and hint.
func describeResult(table *Table, err error) string {
	if e, ok := errors.AsType[*LabelsError](err); ok {
		return fmt.Sprint(err, "; ", e.Choices)
	} else if err != nil {
		return err.Error() + "; " + usererror.HintOf(err)
	}
	var rows [][]float32
	for i := range table.Samples.Rows {
		rows = append(rows, table.Samples.Row(i))
	}
	return fmt.Sprintf("%v %q %v", rows, table.Labels, table.Parts)
}

func expectContains(t *testing.T, name any, got, expected string) {
	t.Helper()
	if !strings.Contains(got, expected) {
		t.Errorf("%q:\n got %s\nexpected %s", name, got, expected)
	}
}

func encodeNPY(dtype, fortran, shape string, order binary.ByteOrder, values any) []byte {
	header := fmt.Sprintf("{'descr': '%s', 'fortran_order': %s, 'shape': %s, }\n", dtype, fortran, shape)
	data, _ := binary.Append(binary.LittleEndian.AppendUint32([]byte(npyMagic+"\x02\x00"), uint32(len(header))), order, []byte(header))
	data, _ = binary.Append(data, order, values)
	return data
}

var npyFiles = func() map[string][]byte {
	little, big := binary.LittleEndian, binary.BigEndian
	return map[string][]byte{
		"[[1 2] [3 4]]":             encodeNPY(">f8", "False", "(2, 2)", big, []float64{1, 2, 3, 4}),
		"[[1 -3] [2 4]]":            encodeNPY("<i2", "True", "(2, 2)", little, []int16{1, 2, -3, 4}),
		"[[1 -2 5.9604645e-08]]":    encodeNPY("<f2", "False", "(3,)", little, []uint16{0x3c00, 0xc000, 1}),
		"[[1 5 3 7] [2 6 4 8]]":     encodeNPY("|u1", "True", "(2, 2, 2)", little, []uint8{1, 2, 3, 4, 5, 6, 7, 8}),
		"row 2 has NaN in column 1": encodeNPY("<f4", "False", "(2, 2)", little, []float32{1, 2, float32(math.NaN()), 4}),
		"row 1 has +Inf":            encodeNPY("<f8", "False", "(1, 2)", little, []float64{1, 1e300}),
		"truncated":                 encodeNPY("<f4", "False", "(1000, 1000)", little, []float32{1}),
		"too large":                 encodeNPY("<f4", "False", "(99999999999999999999, 2)", little, []float32{1}),
		"pickled":                   encodeNPY("|O", "False", "(1,)", little, []byte("pickle")),
		"c8 is not supported":       encodeNPY("<c8", "False", "(1,)", little, []float32{1, 2}),
		"no matrix":                 encodeNPY("<f4", "False", "(0, 5)", little, []float32{}),
	}
}()

func TestNPY(t *testing.T) {
	for expected, data := range npyFiles {
		expectContains(t, expected, describeResult(Parse("x.npy", data, Options{})), expected)
	}
}

func TestAnotherLibraryReadsWhatIsWritten(t *testing.T) {
	var file bytes.Buffer
	if err := WriteNPY(&file, matrix.From(2, 3, []float32{1, 2, 3, 4, 5, 6}).ColRange(1, 3)); err != nil {
		t.Fatal(err)
	}
	if header := file.Len() - 16; header%64 != 0 {
		t.Errorf("the values start at %d, which is not aligned", header)
	}
	var values []float32
	if err := npyio.Read(&file, &values); err != nil || !slices.Equal(values, []float32{2, 3, 5, 6}) {
		t.Errorf("got %v, %v", values, err)
	}
	if err := npyio.Write(&file, mat.NewDense(1, 2, []float64{0.5, 7})); err != nil {
		t.Fatal(err)
	}
	expectContains(t, "from npyio", describeResult(Parse("x.npy", file.Bytes(), Options{})), "[[0.5 7]]")
}

func encodeNPZ(t testing.TB) []byte {
	var file bytes.Buffer
	m := matrix.From(2, 2, []float32{0.5, 1, 2, 3})
	err := WriteNPZ(&file, map[string]matrix.Matrix{"features": m, "atoms": matrix.From(2, 1, []float32{0.25, 1})},
		map[string][]string{"labels": {"Sánchez", "김"}, "atom_labels": {"a", "b"}})
	if err != nil {
		t.Fatal(err)
	}
	return file.Bytes()
}

func TestNPZRoundTrip(t *testing.T) {
	expectContains(t, "npz", describeResult(Parse("x.npz", encodeNPZ(t), Options{Labelled: true})), `[[0.5 1] [2 3]] ["Sánchez" "김"]`)
}

// newArray makes an array from its values, given row by row.
func newArray(name string, rows, cols int, values ...float64) ndarray.Array {
	data, _ := binary.Append(nil, binary.LittleEndian, values)
	return ndarray.Array{Name: name, Shape: []int{rows, cols}, Numbers: ndarray.Numbers{Kind: 'f', Size: 8, Data: data}}
}

func TestMATLayouts(t *testing.T) {
	type arrays = []ndarray.Array
	wide, square := newArray("X", 2, 3, 1, 2, 3, 4, 5, 6), newArray("X", 2, 2, 1, 2, 3, 4)
	two, three := newArray("gnd", 2, 1, 7, 20230001), newArray("y", 1, 3, 1, 1, 2)
	split := arrays{newArray("tt_dat", 2, 2, 7, 8, 9, 10), newArray("tr_dat", 2, 3, 1, 2, 3, 4, 5, 6), newArray("trls", 1, 3, 1, 1, 2), newArray("ttls", 1, 2, 2, 1)}
	for _, c := range []struct {
		name, variable, labels string
		arrays                 arrays
		expected               string
	}{
		{"rows", "", "", arrays{two, wide, newArray("k", 1, 1, 5)}, `[[1 2 3] [4 5 6]] ["7" "20230001"]`},
		{"columns", "", "", arrays{wide, three}, `[[1 4] [2 5] [3 6]] ["1" "1" "2"]`},
		{"one-hot", "", "", arrays{wide, newArray("H", 2, 3, 0, 1, 0, 1, 0, 1)}, `[[1 4] [2 5] [3 6]] ["2" "1" "2"]`},
		{"square", "", "", arrays{square, two}, "write f.mat:X if they are rows, or f.mat:X.T"},
		{"no labels", "", "", arrays{wide}, "rows or columns"},
		{"told rows", "X", "", arrays{square, two}, `[[1 2] [3 4]] ["7" "20230001"]`},
		{"told columns", "X.T", "", arrays{square, two}, `[[1 3] [2 4]] ["7" "20230001"]`},
		{"two labellings", "", "", arrays{wide, two, three}, "both gnd and y could be the labels"},
		{"labels named", "", "y", arrays{wide, two, three}, `["1" "1" "2"]`},
		{"labels too few", "", "y", arrays{square, three}, "3 labels, which fits neither dimension of X (2x2)"},
		{"labels empty", "", "y", arrays{wide, {Name: "y", Shape: []int{0}, Text: []string{}}}, "cannot be labels"},
		{"two matrices", "", "", arrays{newArray("A", 2, 2, 1, 2, 3, 4), newArray("B", 2, 2, 1, 2, 3, 4)}, "name one, as in f.mat:A"},
		{"no such array", "Z", "", arrays{wide}, "no such array among X (2x3)"},
		{"ready split", "", "", split, `[[1 4] [2 5] [3 6] [7 9] [8 10]] ["1" "1" "2" "2" "1"] [train train train test test]`},
		{"one part", "tr_dat", "", split, `[[1 4] [2 5] [3 6]] ["1" "1" "2"] []`},
	} {
		r := reader{Options: Options{Labels: c.labels, Labelled: true, DataSet: true}, path: "f.mat", variable: c.variable, isMATLAB: true}
		expectContains(t, c.name, describeResult(r.parseArrays(c.arrays)), c.expected)
	}
}

const (
	annAndBob = `[[0.5 2] [1.5 -3]] ["ann" "bob"]`
	numbered  = `[[0.5 2.5] [1.5 -3]] ["1" "2"]`
)

var csvFiles = map[string]string{
	"ann,0.5,2\nbob,1.5,-3":                                         annAndBob,
	"\ufeffa,b,who\r\n0.5,2,ann\r\n\r\n,,\r\n1.5,-3,bob\r\n":        annAndBob,
	"My features\n\nlabel;a;b\nann;0,5;2\nbob;1,5;-3\n":             annAndBob,
	",0,1,label\n0,0.5,2,ann\n1,1.5,-3,bob\n":                       annAndBob,
	"file\tclass\ta\tb\na.jpg\tann\t.5\t2\nb.jpg\tbob\t1.5\t-3e0\n": annAndBob,
	"# saved by numpy\n5.0e-01 2.5e+00 1.0e+00\n1.5 -3 2.0e+00\n":   numbered,
	"1,0.5,2.5\n2,1.5,-3\n":                                         numbered,
	"name,class,a,b\nx1,ann,0.5,2\nx2,bob,1.5,-3\n":                 annAndBob,
	"name,class,a\nann,7B,1\nann,7B,2\n":                            `both "name" and "class" could be the labels`,
	"subject,a,target\n1,0.5,1\n2,1.5,1\n":                          "[target subject]",
	"1,5,2\n2,1,3\n":                                                "found no labels for its 2 rows",
	"0,0.5,2.5\n0,1.5,-3\n":                                         "found no labels",
	"x,ann,1\ny,bob,2\n":                                            "columns 1 and 2 both hold text",
	"ann,1,2\nbob,NaN,3\n":                                          "row 2 (line 2), column 2: NaN is not finite",
	"ann,1,2\nann,1,2\nbob,3\n":                                     "row 3 (line 3), column 3: the value is missing",
	"ann,1,2\nann,1,2\nbob,3,4,5\n":                                 "line 3 has 4 cells",
	"ann;1.5;2\nbob;1,234;3\n":                                      `the separator in "1,234" is ambiguous`,
}

func TestCSV(t *testing.T) {
	for text, expected := range csvFiles {
		expectContains(t, text, describeResult(Parse("x.csv", []byte(text), Options{Labelled: true, DataSet: true})), expected)
	}
	expectContains(t, "by number", describeResult(Parse("x.csv", []byte("1,5,2\n2,1,3\n"), Options{Labels: "last"})), `[[1 5] [2 1]] ["2" "3"]`)
	for labels, expected := range map[string]string{"": "column 1 alone has no fractions", NoLabels: "[[31 0.5] [35 1.5]] []", "1": "[[0.5] [1.5]]"} {
		expectContains(t, "named "+labels, describeResult(Parse("x.csv", []byte("31,0.5\n35,1.5\n"), Options{Labels: labels, Named: true, DataSet: true})), expected)
	}
	expectContains(t, "headed", describeResult(Parse("x.csv", []byte("a,target\n1,2\n"), Options{Labels: NoLabels})), "[[1 2]] []")
	expectContains(t, "plain", describeResult(Parse("x.csv", []byte("1,0.5\n2,1.5\n"), Options{})), `[[1 0.5] [2 1.5]] []`)
}

func TestWhatSavetxtWrites(t *testing.T) {
	for text, expected := range map[string]string{
		"# a,b,label\n0.5,2.5,1.0e+00\n1.5,-3,2.0e+00\n":              numbered,
		"# my set\r\n# id a b label\r\n7 0.5 2.5 1\r\n8 1.5 -3 2\r\n": numbered,
		"5.0e-01\n2.5e+00\n-3.0e+00\n":                                "[[0.5 2.5 -3]] []",
		"# 1,2\n1,2\n3,4\n":                                           "[[1 2] [3 4]] []",
	} {
		expectContains(t, text, describeResult(Parse("x.csv", []byte(text), Options{})), expected)
	}
}

func TestRowNumbersAreNoFeature(t *testing.T) {
	for expected, headings := range map[string][]string{
		"[[0.5] [1.5]]":     {"id", "sample_id", "row id", "Sample No.", "ImageID", "No."},
		"[[1 0.5] [2 1.5]]": {"width", "grid", "NO", "samples"},
	} {
		for _, heading := range headings {
			expectContains(t, heading, describeResult(Parse("x.csv", []byte(heading+",a,label\n1,0.5,ann\n2,1.5,bob\n"), Options{})), expected)
		}
	}
}

func TestSpreadsheetConventions(t *testing.T) {
	for text, expected := range map[string]string{
		"ann,0.5,2\nbob,1.5,-3\nTotal,2,-1\n":                      annAndBob,
		"label;a;b\nann;0,5;2\nbob;1,5;-3\n\nGrand total:;;-1\n":   annAndBob,
		"id,a,b,class\n1,0.5,2.5,1\n2,1.5,-3,2\nSUM,2,-0.5,3\n":    numbered,
		"1,0.5,2.5\n2,1.5,-3\nTotal,2,-0.5\n":                      numbered,
		"ann,0.5,2\nbob,1.5,-3\nAverage,1,-0.5\n":                  `line 3, "Average", may be a summary`,
		"ann,0.5,2\nbob,1.5,-3\nTotal,2,7\n":                       `line 3, "Total", may be a summary`,
		"Total,1,2\nShell,2,3\nTotal,3,5\n":                        `["Total" "Shell" "Total"]`,
		"ann,1,2\nbob,2,3\ncy,3,5\n":                               `["ann" "bob" "cy"]`,
		"#,label,a,b\n1,ann,0.5,2\n#,,,\n2,bob,1.5,-3\n":           annAndBob,
		"#,1,2\nbob,2,3\n":                                         `["#" "bob"]`,
		"label,note,a,b\nann,\"two\nlines\",0.5,2\nbob,x,1.5,-3\n": annAndBob,
		"0.5,2,ann\n1,2,\"Bo\" Smith\n1.5,-3,bob\n":                "a quote on line 2 is not closed",
		"ann,\"two\nlines\",tall 6\",0.5,2\nbob,x,y,1.5,-3\n":      "columns 1 and 2 both hold text",
		"sample_id,a,b\n1,0.5,2.5\n2,1.5,-3\n2,1,1\n":              `["1" "2" "2"]`,
		"# person embeddings here\n0.5 2.5 1\n1.5 -3 2\n":          numbered,
		"Total,1,2\n": `["Total"]`,
		"label,a,b\nann,1,\"1,200.5\"\nbob,2,\"2,300.5\"\n":          `column 3: "1,200.5" is not a number`,
		"label;a;b\nann;1;1.200,5\nbob;2;2.300,5\n":                  `column 3: "1.200,5" is not a number; write`,
		"ann;1\u00a0200,5;1 300\nbob;2,5;3\ncy;2;3\n":                `row 1 (line 1), column 2`,
		"label,a,b\nann,1,\u22122\nbob,2,\u22123\n":                  `column 3: "−2" is not a number`,
		"label,a,b\nann,1,20%\nbob,2,30%\n":                          `column 3: "20%" is not a number`,
		"label,a,b\nann,,1\nbob,NA,2\ncy,3,3\n":                      "row 1 (line 2), column 2: the value is missing",
		"label,a,b\nann,1,$1200\nbob,2,$30\n":                        `column 3: "$1200" is not a number`,
		"label,a,b\nann,1,\u22121e-3\nbob,2,\u2212.5\n":              `column 3: "−1e-3" is not a number`,
		"a,b\n" + strings.Repeat("NA,1\n", 99) + "3,3\n":             `column 1: "NA" is not a number`,
		"Report,\"1,200.00\"\nlabel,a,b\nann,0.5,2\nbob,1.5,-3\n":    annAndBob,
		"label,day,a,b\nann,01.02.2020,0.5,2\nbob,2020-02-01,1.5,-3": annAndBob,
	} {
		expectContains(t, text, describeResult(Parse("x.csv", []byte(text), Options{Labelled: true, DataSet: true})), expected)
	}
}

func TestLabelsFromAnotherFile(t *testing.T) {
	t.Chdir(t.TempDir())
	samples := map[string][]byte{"x.csv": []byte("1,2,3\n4,5,6\n"), "x.npy": encodeNPY("|u1", "False", "(2, 3)", binary.LittleEndian, []byte{1, 2, 3, 4, 5, 6})}
	for labels, expected := range map[string]string{
		"Doe, Jane\nRoe, Ann\n":                `["Doe, Jane" "Roe, Ann"]`,
		"id,label\n0,ann\n1,bob\n":             `[[1 2 3] [4 5 6]] ["ann" "bob"]`,
		",0\n0,ann\n1,bob\n":                   `[[1 2 3] [4 5 6]] ["ann" "bob"]`,
		"1.000e+00\n2.000e+00\n":               `["1" "2"]`,
		"0\n0\n1\n":                            `["0" "1"]`,
		"3\nann\nbob\n":                        `["ann" "bob"]`,
		"person\ncar\n":                        `["person" "car"]`,
		"who\nann\nbob\n":                      `["ann" "bob"]`,
		"person,class\nann,7B\nbob,7B\n":       `could be the labels; head the labels' column "label"`,
		"My study\n\nwho\nann\nbob\n":          `["ann" "bob"]`,
		"My study\nlabel\nann\nbob\n":          `["ann" "bob"]`,
		"My study\nid,class\n1,ann\n2,bob\n":   `["ann" "bob"]`,
		"My study,\n,\nid,who\n1,ann\n2,bob\n": `["ann" "bob"]`,
		`["ann", "bob"]`:                       `["ann" "bob"]`,
		"[7, 8]":                               `["7" "8"]`,
		"-0.0\n0\n":                            `["0" "0"]`,
		string(encodeNPY("<f8", "False", "(2,)", binary.LittleEndian, []float64{math.Copysign(0, -1), 0})): `["0" "0"]`,
		"label\nann\n":       "has 1 labels",
		"ann,bob\n":          `["ann" "bob"]`,
		"a\nb\nc\nd\ne\nf\n": "has 6 labels",
		string(encodeNPY("<i8", "False", "(2,)", binary.LittleEndian, []int64{1<<53 + 1, -1})): `["9007199254740993" "-1"]`,
	} {
		if err := os.WriteFile("labels", []byte(labels), 0o600); err != nil {
			t.Fatal(err)
		}
		for name, data := range samples {
			expectContains(t, name+" "+labels, describeResult(Parse(name, data, Options{Labels: "labels"})), expected)
		}
	}
	for _, labels := range []string{"ann\nann\nbob\n", "1\n2\n1\n"} { // whose first lines are no headings
		if err := os.WriteFile("labels", []byte(labels), 0o600); err != nil {
			t.Fatal(err)
		}
		expectContains(t, labels, describeResult(Parse("x.csv", samples["x.csv"], Options{Labels: "labels"})), "has 3 labels for 2 rows")
	}
	expectContains(t, "missing", describeResult(Parse("x.npy", samples["x.npy"], Options{Labels: "y.txt"})), "labels y.txt: ")
}

func TestPublishedMATFiles(t *testing.T) {
	dir := realdata.Path(t, "mat")
	for name, rows := range map[string]int{"ORL_32x32.mat": 400, "YaleB_32x32.mat": 2414, "COIL20_32x32.mat:inputData": 600} {
		table, err := Read(filepath.Join(dir, name), Options{Labelled: true, DataSet: true})
		if err != nil {
			t.Fatal(err)
		}
		if m := table.Samples; m.Rows != rows || m.Cols != 1024 || len(table.Labels) != rows {
			t.Errorf("%s: %dx%d with %d labels", name, m.Rows, m.Cols, len(table.Labels))
		}
	}
}

func FuzzParse(f *testing.F) {
	f.Add(encodeNPZ(f))
	for _, data := range npyFiles {
		f.Add(data)
	}
	for text := range csvFiles {
		f.Add([]byte(text))
	}
	for text := range arrayFiles {
		f.Add([]byte(text))
	}
	f.Fuzz(func(t *testing.T, data []byte) {
		table, err := Parse("x", data, Options{DataSet: true})
		if err == nil && (table.Samples.Rows*table.Samples.Cols == 0 || table.Labels != nil && len(table.Labels) != table.Samples.Rows) {
			t.Errorf("inconsistent table: %s", describeResult(table, nil))
		}
	})
}

func BenchmarkParseNPY(b *testing.B) {
	var file bytes.Buffer
	if err := WriteNPY(&file, matrix.New(2000, 512)); err != nil {
		b.Fatal(err)
	}
	b.SetBytes(int64(file.Len()))
	for b.Loop() {
		if _, err := Parse("x.npy", file.Bytes(), Options{}); err != nil {
			b.Fatal(err)
		}
	}
}
