package source

import (
	"archive/tar"
	"archive/zip"
	"bytes"
	"compress/gzip"
	"encoding/binary"
	"errors"
	"fmt"
	"hash/crc32"
	"image"
	"io"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"testing/iotest"

	"github.com/klauspost/compress/zstd"
	"github.com/ulikunitz/xz"
	"pgregory.net/rapid"

	"github.com/sparsight/sparsight/internal/parallel"
	"github.com/sparsight/sparsight/internal/realdata"
	"github.com/sparsight/sparsight/internal/usererror"
	"github.com/sparsight/sparsight/pipeline/decode"
)

// files maps names to contents.
type files map[string]string

const imageFile = "P5 1 1 255\nx"

func makeImageFiles(names ...string) files {
	all := files{}
	for _, name := range names {
		all[name] = imageFile
	}
	return all
}

func must(t testing.TB, errs ...error) {
	t.Helper()
	if err := errors.Join(errs...); err != nil {
		t.Fatal(err)
	}
}

// chdirInto moves to a new directory that holds the files.
func (f files) chdirInto(t testing.TB) {
	t.Chdir(t.TempDir())
	f.write(t, ".")
}

func (f files) write(t testing.TB, dir string) {
	for name, content := range f {
		name = filepath.Join(dir, name)
		must(t, os.MkdirAll(filepath.Dir(name), 0o700), os.WriteFile(name, []byte(content), 0o600))
	}
}

func (f files) zip(t testing.TB, top string) string {
	var file strings.Builder
	archive := zip.NewWriter(&file)
	for name, content := range f {
		w, err := archive.Create(top + name)
		must(t, err)
		_, err = io.WriteString(w, content)
		must(t, err)
	}
	must(t, archive.Close())
	return file.String()
}

func (f files) tar(t testing.TB, top string, more ...tar.Header) string {
	var file strings.Builder
	archive := tar.NewWriter(&file)
	for _, name := range slices.Sorted(maps.Keys(f)) {
		must(t, archive.WriteHeader(&tar.Header{Name: top + name, Size: int64(len(f[name]))}))
		_, err := io.WriteString(archive, f[name])
		must(t, err)
	}
	for _, header := range more {
		must(t, archive.WriteHeader(&header))
	}
	must(t, archive.Close())
	return file.String()
}

func compress(t testing.TB, kind, content string) string {
	var file strings.Builder
	var w io.WriteCloser = gzip.NewWriter(&file)
	var err error
	switch kind {
	case "xz":
		w, err = xz.WriterConfig{DictCap: 1 << 16}.NewWriter(&file)
	case "zst":
		w, err = zstd.NewWriter(&file, zstd.WithEncoderLevel(zstd.SpeedFastest), zstd.WithEncoderConcurrency(1))
	}
	must(t, err)
	_, err = io.WriteString(w, content)
	must(t, err, w.Close())
	return file.String()
}

// describeListing lists and reads a source, and puts the result on one line.
func describeListing(t testing.TB, s Source, need Need) string {
	listing, err := s.List(t.Context(), need)
	if err != nil {
		if e, ok := errors.AsType[*FileNameError](err); ok {
			return fmt.Sprintf("%v; single %t, pattern '%s', parent '%s'", err, e.IsSingleFile, e.Pattern, e.Parent)
		}
		if e, ok := errors.AsType[*LabelsError](err); ok {
			return fmt.Sprint(err, "; ", e.Choices)
		}
		return err.Error() + "; " + usererror.HintOf(err)
	}
	defer func() { must(t, listing.Close()) }()
	results := make([]string, len(listing.Items))
	parallel.Each(len(results), func(_, i int) {
		item := listing.Items[i]
		results[i] = item.Rel + "=" + item.Label
		if item.IsVideo() {
			for frame, err := range item.Frames(t.Context()) {
				results[i] += fmt.Sprintf("(frame %d: %v)", frame.Index, err)
			}
		} else if item.Vector != nil {
			results[i] += fmt.Sprint(item.Vector)
		} else if err := item.WithImage(t.Context(), func(image.Image) error { return nil }); err != nil {
			results[i] += "(" + err.Error() + ")"
		}
	})
	return fmt.Sprintf("[%s] %d skipped", strings.Join(results, " "), listing.Skipped)
}

func expectContains(t *testing.T, name, got, expected string) {
	t.Helper()
	if !strings.Contains(got, expected) {
		t.Errorf("%q:\n got %s\nexpected %s", name, got, expected)
	}
}

func TestEveryContainerGivesTheSameItems(t *testing.T) {
	tree := makeImageFiles("s10/1.pgm", "s2/10.pgm", "s2/2.pgm", "s2/A.JPG", "s2/subject01.sad", "s2/2020/1.png",
		"s2/._a.jpg", "s2/x.pgm.bad", "s2/y.png.bak", "__MACOSX/a.jpg")
	maps.Copy(tree, files{".DS_Store": "\x00", "README": "P5 files", "s2/Thumbs.db": "\xd0\xcf", "s10/cut.pgm": imageFile[:11]})
	const expected = "[s2/2.pgm=s2 s2/10.pgm=s2 s2/2020/1.png=s2 s2/A.JPG=s2 s2/subject01.sad=s2 " +
		"s10/1.pgm=s10 s10/cut.pgm=s10(the Netpbm file is truncated)] 7 skipped"
	packed := files{"a.zip": tree.zip(t, ""), "b.zip": tree.zip(t, "set/faces/"), "a.tar": tree.tar(t, "./"), "no extension": tree.zip(t, `set\`)}
	for _, kind := range []string{"gz", "xz", "zst"} {
		packed["a.tar."+kind] = compress(t, kind, tree.tar(t, "set/"))
	}
	packed["pzstd"] = "\x50\x2a\x4d\x18\x04\x00\x00\x00size" + packed["a.tar.zst"]
	packed.chdirInto(t)
	tree.write(t, "outer/set")
	for _, dir := range []string{"outer", "outer/set/"} {
		expectContains(t, dir, describeListing(t, Dir(dir), Labelled), expected)
	}
	for name, content := range packed {
		expectContains(t, name, describeListing(t, Open(name, Options{}), Labelled), expected)
		expectContains(t, "piped "+name, describeListing(t, Open("-", Options{Stdin: strings.NewReader(content)}), Labelled), expected)
	}
}

func TestLabels(t *testing.T) {
	ar := makeImageFiles("M-001-01.bmp", "M-001-02.bmp", "W-001-01.bmp")
	for _, c := range []struct {
		files    files
		options  Options
		expected string
	}{
		{makeImageFiles("ann/1.png"), Options{}, "[ann/1.png=ann]"},
		{makeImageFiles("ann.png", "bob.png", "agent007.png"), Options{}, "[agent007.png=agent007 ann.png=ann bob.png=bob]"},
		{makeImageFiles("ann.png", "ann2.png", "bob.png", "cy.png"), Options{}, "labels are unclear"},
		{makeImageFiles("IMG_0042.jpg"), Options{}, "numbered name, so its label is unclear; single true"},
		{makeImageFiles("obj3__12.png", "obj3__13.png", "obj4__1.png"), Options{}, `pattern '^(.+)__\d+\.'`},
		{ar, Options{}, "photos has 3 numbered files and no subdirectories, so their labels are unclear; single false, pattern '^"},
		{ar, Options{LabelFrom: `^([MW]-\d+)-`, Exclude: "-02"}, "[M-001-01.bmp=M-001 W-001-01.bmp=W-001] 1 skipped"},
		{ar, Options{LabelFrom: `^(W)`}, "M-001-02.bmp=(the label pattern does not match its name) W-001-01.bmp=W]"},
		{ar, Options{LabelFrom: `^(X)`}, "matches no name in photos; the names look like M-001-01.bmp"},
		{ar, Options{LabelFrom: `^M`}, "has no group"},
		{ar, Options{Label: " ../x ", Exclude: "^M"}, "[W-001-01.bmp=../x]"},
		{ar, Options{Label: "a", LabelFrom: "(a)"}, "cannot be used together"},
		{ar, Options{Labels: "ann"}, "only a matrix or a list"},
		{ar, Options{Exclude: "bmp"}, "leaves nothing"},
		{ar, Options{Exclude: "*.bmp"}, "exclude pattern: error parsing regexp"},
		{makeImageFiles("ann/1.png", "7.png", "bob.png"), Options{}, "has no clear label) ann/1.png=ann bob.png=bob]"},
		{makeImageFiles("train/ann/1.png", "test/ann/2.png"), Options{}, "[test/ann/2.png=ann train/ann/1.png=ann]"},
		{makeImageFiles("Val/2023/1.png", "Dev/2023/1.png", "gallery/2023/1.png"), Options{}, "1.png=Dev Val/2023/1.png=Val gallery/2023/1.png=gallery]"},
		{makeImageFiles("training_set/ann/1.png", "Test Set/ann/2.png", "val2/bob/3.png"), Options{}, "2.png=ann training_set/ann/1.png=ann val2/bob/3.png=bob]"},
		{makeImageFiles("gallery/ann/1.png", "probe/ann/2.png"), Options{}, "[gallery/ann/1.png=ann probe/ann/2.png=ann]"},
		{makeImageFiles("train/ann/1.png", "val/ann/2.png"), Options{Exclude: "^train/"}, "[val/ann/2.png=ann]"},
		{makeImageFiles("Sa\u0301nchez/1.png", "Doe, Jane/1.png", "=1+1/1.png"), Options{}, "1.png==1+1 Doe, Jane/1.png=Doe, Jane Sa\u0301nchez/1.png=S\u00e1nchez]"},
		{files{"notes.txt": "text"}, Options{}, "photos: it holds no images (1 file skipped)"},
	} {
		t.Chdir(t.TempDir())
		c.files.write(t, "photos")
		expectContains(t, fmt.Sprint(c.options), describeListing(t, Open("photos", c.options), Labelled), c.expected)
	}
	ar.chdirInto(t)
	expectContains(t, "queries", describeListing(t, Dir("."), Unlabelled), "[M-001-01.bmp= M-001-02.bmp= W-001-01.bmp=]")
}

func TestSeveralSourcesPointToTheirParent(t *testing.T) {
	makeImageFiles("people/ann/1.png", "people/ann/2.png", "people/bob/1.png", "1.png", "2.png").chdirInto(t)
	const parent = "parent 'people'"
	for paths, expected := range map[string]string{
		"people/ann/ people/bob/":           parent,
		"people/ann/1.png people/bob/1.png": parent,
		"people/ann":                        "single false, pattern '', parent ''",
		"1.png 2.png":                       "single true, pattern '', parent ''",
	} {
		var all Source
		for path := range strings.FieldsSeq(paths) {
			all = Join(all, Open(path, Options{}))
		}
		expectContains(t, paths, describeListing(t, all, Labelled), expected)
	}
}

func TestListInAnotherEncodingSaysHowToSaveIt(t *testing.T) {
	files{"1.png": imageFile, "list.csv": "1.png,Jos\xe9\n"}.chdirInto(t)
	listing, err := Open("list.csv", Options{}).List(t.Context(), Labelled)
	must(t, err)
	expectContains(t, "cp1252", usererror.HintOf(listing.Items[0].Err), "CSV UTF-8")
}

func TestCleanLabel(t *testing.T) {
	for label, expected := range map[string]string{"\u1100\u1175\u11b7": "김", "<b>": "<b>", " \t": "", "a\x1b[2J": "", "\xe1": "", strings.Repeat("a", 256): ""} {
		if got, err := CleanLabel(label); got != expected || (err == nil) != (expected != "") {
			t.Errorf("%q: got %q, %v", label, got, err)
		}
	}
}

func TestSymbolicLinks(t *testing.T) {
	makeImageFiles("photos/ann/1.png", "elsewhere/bob/1.png", "stranger.png").chdirInto(t)
	for link, target := range map[string]string{
		"photos/ann/loop": "..", "photos/up": "..", "photos/alias": "ann", "photos/bob": "../elsewhere/bob",
		"elsewhere/bob/self": ".", "photos/ann/2.png": "1.png", "photos/ann/3.png": "3.png",
	} {
		if err := os.Symlink(target, link); err != nil {
			t.Skip(err)
		}
	}
	got := describeListing(t, Dir("photos"), Labelled)
	expectContains(t, "files", got, "[ann/1.png=ann ann/2.png=ann ann/3.png=ann(")
	expectContains(t, "directories", got, ") bob/1.png=bob] 4 skipped")
}

func TestLists(t *testing.T) {
	makeImageFiles("set/a/1.png", "set/b, c/2.png", "set/Sa\u0301nchez/x", "set/flat.png").chdirInto(t)
	const clean = "[b, c/2.png=Doe, Jane a/1.png=ann]"
	for text, expected := range map[string]string{
		"path,label\n\"b, c/2.png\",\"Doe, Jane\"\na/1.png,ann\n":                          clean,
		"\ufeffb, c\\2.png;Doe, Jane\r\n\r\n;\r\n.\\a\\1.png ; ann\r\n":                    clean,
		"sep=;\nMy faces\nid;Person;File\n1;Doe, Jane;b, c/2.png\n2;ann;a/1.png\n":         clean,
		"Doe, Jane\tb, c/2.png\rann\ta/1.png\r":                                            clean,
		"\xff\xfea\x00/\x001\x00.\x00p\x00n\x00g\x00,\x00z\x00":                            "[a/1.png=z]",
		"a/1.png;1.0\nS\u00e1nchez/x;007\n":                                                "[a/1.png=1 S\u00e1nchez/x=007]",
		"b, c/2.png\na/1.png\n":                                                            "[b, c/2.png=b, c a/1.png=a]",
		"a/1.png,ann\nflat.png,\"Bo\" Smith\na/1.png,ann\n":                                "a quote on line 2 is not closed",
		"b, c/2.png;Doe,\u00a0Jane\na/1.png;ann\n":                                         clean,
		`{"path": "b, c/2.png", "label": "Doe, Jane"} {"label": "ann", "path": "a/1.png"}`: clean,
		"flat.png;\n":                                  "[flat.png=flat]",
		"a/1.png,ann\ngone.png,bob\na/1.png,\n":        "a/1.png=(the label is empty)]",
		"photo,name,class\na/1.png,ann,7B\n":           "could be the labels; [name class]",
		"photo,name,class,label\na/1.png,x,7B,ann\n":   "[a/1.png=ann]",
		"name,Class Name,class_id\na/1.png,ann,1\n":    "[a/1.png=ann]",
		"a/1.png,Doe, Jane\n":                          "unclear which column holds the labels",
		"file,label\na/1.png,ann\na/1.png,Doe, Jane\n": "line 3 of set/list.csv has too many cells",
		"label,a,b\nann,1,0.5\nbob,2,3\n":              "[list.csv#1=ann[1 0.5] list.csv#2=bob[2 3]]",
		"Dear reader,\nthis is prose.\n":               "neither paths of images nor rows of numbers",
		"":                                             "set/list.csv: it is empty",
	} {
		files{"set/list.csv": text}.write(t, ".")
		expectContains(t, text, describeListing(t, Open("set/list.csv", Options{}), Labelled), expected)
	}
}

func TestMatrixLabelsThatNameFiles(t *testing.T) {
	files{"ann": "notes", "1": "notes", "bob": imageFile, "cut": ""}.chdirInto(t)
	for _, c := range []struct{ text, labels, expected string }{
		{"ann,0.5,2\ncy,1.5,3\n", "", "[m.csv#1=ann[0.5 2] m.csv#2=cy[1.5 3]]"},
		{"cy,0.5\nann,1.5\n", "", "[m.csv#1=cy[0.5] m.csv#2=ann[1.5]]"},
		{"2,0.5,2.5\n1,1.5,3\n", "", "[m.csv#1=2[0.5 2.5] m.csv#2=1[1.5 3]]"},
		{"label,a,b\nbob,0.5,2\n", "", "[m.csv#1=bob[0.5 2]]"},
		{"bob,0.5,2\n", "", "or a matrix; [2 1]"},
		{"bob,0.5,2\n", "1", "[m.csv#1=bob[0.5 2]]"},
		{"bob,0.5,2\n", "3", "[bob=2]"},
		{"cut;0\nbob;1\n", "", "[cut=0(not an image: the file is empty) bob=1]"},
	} {
		files{"m.csv": c.text}.write(t, ".")
		expectContains(t, c.text, describeListing(t, Open("m.csv", Options{Labels: c.labels}), Labelled), c.expected)
	}
}

func TestStandardInput(t *testing.T) {
	makeImageFiles("ann/1.png").chdirInto(t)
	for input, expected := range map[string]string{
		imageFile:                      "[-=]",
		"ann/1.png\n":                  "[1.png=]",
		compress(t, "gz", "0.5,1.5\n"): "[-#1=[0.5 1.5]]",
		"\x7fELF\x00":                  "-: not a kind of file that sparsight reads",
	} {
		expectContains(t, input, describeListing(t, Open("-", Options{Stdin: strings.NewReader(input)}), Unlabelled), expected)
	}
	expectContains(t, "no name", describeListing(t, Open("-", Options{Stdin: strings.NewReader(imageFile)}), Labelled), "no name to take a label from; single true")
}

func TestSourcesInMemory(t *testing.T) {
	joined := Join(Images("ann", image.NewGray(image.Rect(0, 0, 2, 2))), Bytes("upload", " bob", []byte(imageFile)))
	expectContains(t, "joined", describeListing(t, joined, Labelled), "[ann#1=ann upload=bob]")
	expectContains(t, "no label", describeListing(t, Bytes("upload", "", nil), Labelled), "upload: the label is empty")
}

func TestOneBadPathAmongSeveral(t *testing.T) {
	makeImageFiles("ann.png", "7.png").chdirInto(t)
	paths := func(options Options, names ...string) (all Source) {
		for _, name := range names {
			all = Join(all, Open(name, options))
		}
		return all
	}
	expectContains(t, "missing", describeListing(t, paths(Options{}, "gone.png", "ann.png"), Labelled), ") ann.png=ann]")
	expectContains(t, "all missing", describeListing(t, paths(Options{}, "gone.png", "lost.npy"), Labelled), "gone.png: ")
	expectContains(t, "unclear", describeListing(t, paths(Options{}, "ann.png", "7.png"), Labelled), "its label is unclear;")
	expectContains(t, "excluded", describeListing(t, paths(Options{Exclude: "7"}, "ann.png", "7.png"), Labelled), "[ann.png=ann] 1 skipped")
}

func TestUnusualArchives(t *testing.T) {
	two := makeImageFiles("ann/1.png", "bob/1.png")
	linked := two.tar(t, "", tar.Header{Typeflag: tar.TypeLink, Name: "bob/2.png", Linkname: "bob/1.png"},
		tar.Header{Typeflag: tar.TypeSymlink, Name: "bob/3.png", Linkname: "elsewhere.png"})
	for archive, expected := range map[string]string{
		linked:                                   "[ann/1.png=ann bob/1.png=bob bob/2.png=bob] 1 skipped",
		linked[:2100]:                            "=(the archive is truncated)]",
		two.zip(t, "")[:100]:                     "not a valid zip file",
		two.zip(t, "../../"):                     "[ann/1.png=ann bob/1.png=bob]",
		makeImageFiles("ann.png").zip(t, "set/"): "[ann.png=ann]",
		makeImageFiles("S\xa0nchez.png").zip(t, ""):                                           "[Sánchez.png=Sánchez]",
		strings.Replace(files{"a.png": ""}.zip(t, ""), "PK\x07\x08\x00", "PK\x07\x08\x01", 1): "checksum error",
	} {
		files{"archive": archive}.chdirInto(t)
		expectContains(t, expected, describeListing(t, Open("archive", Options{}), Labelled), expected)
	}
}

func TestACompressedTarIsCheckedToItsEnd(t *testing.T) {
	content := makeImageFiles("ann/1.png", "bob/1.png").tar(t, "") + strings.Repeat("\x00", 1<<18)
	for kind, checksum := range map[string]int{"gz": 8, "xz": 12, "zst": 1} { // bytes from the end
		valid := compress(t, kind, content)
		damaged := []byte(valid)
		damaged[len(damaged)-checksum]++
		for archive, expected := range map[string]string{
			valid + strings.Repeat("\x00", 512): "[ann/1.png=ann bob/1.png=bob]",
			string(damaged):                     "it is damaged",
		} {
			files{"archive": archive}.chdirInto(t)
			expectContains(t, kind, describeListing(t, Open("archive", Options{}), Labelled), expected)
		}
	}
}

func TestDecompressionBombsAreRejected(t *testing.T) {
	var oversized bytes.Buffer
	archive := zip.NewWriter(&oversized)
	_, err := archive.CreateRaw(&zip.FileHeader{Name: "a.png", Method: zip.Deflate, UncompressedSize64: 1 << 30})
	must(t, err, archive.Close())

	var header bytes.Buffer
	must(t, tar.NewWriter(&header).WriteHeader(&tar.Header{Name: "zeros", Size: 1 << 40}))
	bomb := compress(t, "zst", header.String()) + strings.Repeat(compress(t, "zst", string(make([]byte, 1<<20))), 1000)

	for _, r := range []io.Reader{&oversized, strings.NewReader(bomb)} {
		if _, err := Open("-", Options{Stdin: r}).List(t.Context(), Unlabelled); !errors.Is(err, decode.ErrTooLarge) {
			t.Errorf("got %v", err)
		}
	}
}

func TestNaturalOrder(t *testing.T) {
	expected := []string{"01.pgm", "1.pgm", "2.pgm", "10.pgm", "100000000000000000000.pgm", "a/z", "a b/a", "s9/1", "s10/1"}
	got := slices.Sorted(slices.Values(expected))
	if slices.SortFunc(got, NaturalCompare); !slices.Equal(got, expected) {
		t.Errorf("got %q", got)
	}
	rapid.Check(t, func(t *rapid.T) {
		names := rapid.SliceOfNDistinct(rapid.StringMatching(`[019a/.]{0,5}`), 3, 8, rapid.ID).Draw(t, "names")
		slices.SortFunc(names, NaturalCompare)
		for i, a := range names {
			for _, b := range names[i+1:] {
				if NaturalCompare(a, b) >= 0 || NaturalCompare(b, a) <= 0 {
					t.Fatalf("%q and %q are not in a strict order", a, b)
				}
			}
		}
	})
}

func TestDataSetsLoadAsShipped(t *testing.T) {
	for _, c := range []struct {
		name            string
		options         Options
		images, classes int
	}{
		{"orl", Options{}, 400, 40},
		{"CroppedYale.zip", Options{Exclude: "Ambient"}, 2414, 38},
		{"coil20.zip", Options{LabelFrom: `^(obj\d+)__`}, 1440, 20},
	} {
		listing, err := Open(realdata.Path(t, c.name), c.options).List(t.Context(), Labelled)
		must(t, err)
		classes := map[string]bool{}
		for _, item := range listing.Items {
			classes[item.Label] = true
		}
		if len(listing.Items) != c.images || len(classes) != c.classes {
			t.Errorf("%s: %d images of %d classes", c.name, len(listing.Items), len(classes))
		}
		must(t, listing.Close())
	}
}

func FuzzList(f *testing.F) {
	tree := makeImageFiles("ann/1.png", "bob/x")
	for _, seed := range []string{tree.zip(f, ""), tree.tar(f, ""), "file;label\na.png;ann\n", "a/1.png\nb/1.png\n", "ann,1,2\n"} {
		f.Add([]byte(seed))
	}
	f.Fuzz(func(t *testing.T, data []byte) {
		listing, err := Open("-", Options{Stdin: bytes.NewReader(data)}).List(t.Context(), Labelled)
		if err != nil {
			return
		}
		defer listing.Close()
		for _, item := range listing.Items {
			if (item.Err == nil) == (item.Label == "") {
				t.Errorf("%s has label %q and error %v", item.Name, item.Label, item.Err)
			}
		}
	})
}

func BenchmarkListAndRead(b *testing.B) {
	tree := files{}
	for i := range 100 {
		tree[fmt.Sprintf("s%d/%d.pgm", i/10, i)] = "P5 168 192 255\n" + strings.Repeat("x", 168*192)
	}
	tree.chdirInto(b)
	for b.Loop() {
		describeListing(b, Dir("."), Labelled)
	}
}

func TestZipUnicodePathField(t *testing.T) {
	const legacyName = "S?nchez.png"
	for checksummed, expected := range map[string]string{legacyName: "=Sánchez]", "renamed since": "=S?nchez]"} {
		field := append(binary.LittleEndian.AppendUint32([]byte{1}, crc32.ChecksumIEEE([]byte(checksummed))), "Sánchez.png"...)
		var file bytes.Buffer
		archive := zip.NewWriter(&file)
		w, err := archive.CreateHeader(&zip.FileHeader{Name: legacyName, Extra: append([]byte{0x75, 0x70, byte(len(field)), 0}, field...)})
		must(t, err)
		_, err = io.WriteString(w, imageFile)
		must(t, err, archive.Close())
		expectContains(t, checksummed, describeListing(t, Open("-", Options{Stdin: &file}), Labelled), expected)
	}
}

func TestOversizedMatricesAreRejectedUnread(t *testing.T) {
	files{"x.csv": strings.Repeat("1,2\n", 1000)}.chdirInto(t)
	must(t, os.Truncate("x.csv", maxTextBytes+1))
	header := fmt.Sprintf("\x93NUMPY\x01\x00\x76\x00%-512s", "{'descr': '<f4', 'fortran_order': False, 'shape': (1000000, 600), }")
	stdin := io.MultiReader(strings.NewReader(header), iotest.ErrReader(errors.New("read too far")))
	for _, path := range []string{"x.csv", "-"} {
		expectContains(t, path, describeListing(t, Open(path, Options{Stdin: stdin}), Unlabelled), "too large")
	}
	redirected, err := os.Open("x.csv")
	must(t, err)
	defer redirected.Close()
	expectContains(t, "redirected", describeListing(t, Open("-", Options{Stdin: redirected}), Unlabelled), "too large")
	if offset, _ := redirected.Seek(0, io.SeekCurrent); offset > 1<<20 {
		t.Errorf("%d bytes were read", offset)
	}
}
