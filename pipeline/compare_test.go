package pipeline

import (
	"archive/zip"
	"cmp"
	"errors"
	"io"
	"maps"
	"path"
	"slices"
	"testing"

	"github.com/sparsight/sparsight/internal/realdata"
	"github.com/sparsight/sparsight/internal/synth"
	"github.com/sparsight/sparsight/pipeline/source"
)

// loadLFW returns photoCount photos of each LFW person who has 10 or more, and then as many
// photos again of people who are seen once. Each is named by its person. It takes the odd
// people of both kinds: thresholds and statistics were fitted to the even ones.
func loadLFW(t *testing.T, photoCount int) (photos []source.Source, people []string) {
	archive, err := zip.OpenReader(realdata.Path(t, "lfw-dev.zip"))
	if err != nil {
		t.Fatal(err)
	}
	defer archive.Close()
	files := map[string][]*zip.File{}
	for _, file := range slices.SortedFunc(slices.Values(archive.File), func(a, b *zip.File) int { return cmp.Compare(a.Name, b.Name) }) {
		if person := path.Base(path.Dir(file.Name)); path.Ext(file.Name) == ".jpg" {
			files[person] = append(files[person], file)
		}
	}
	var members, others [][]*zip.File
	for _, person := range slices.Sorted(maps.Keys(files)) {
		if len(files[person]) >= 10 {
			members = append(members, files[person][:photoCount])
		} else {
			others = append(others, files[person][:1])
		}
	}
	for _, kind := range [][][]*zip.File{members, others[:len(members)/2*2*photoCount]} {
		for i := 1; i < len(kind); i += 2 {
			for _, file := range kind[i] {
				reader, err := file.Open()
				if err != nil {
					t.Fatal(err)
				}
				data, err := io.ReadAll(reader)
				if err != nil {
					t.Fatal(err)
				}
				photos, people = append(photos, source.Bytes(file.Name, "", data)), append(people, path.Base(path.Dir(file.Name)))
			}
		}
	}
	return photos, people
}

func newRealAnalyzer(t *testing.T) *Analyzer {
	return NewAnalyzer(FaceOptions{Models: Models{Directory: realdata.Path(t, "models")}})
}

func TestRealDataCompare(t *testing.T) {
	analyzer := newRealAnalyzer(t)
	photos, people := loadLFW(t, 5)
	var faces []enrolledFace
	counts := map[[2]bool]float64{} // by whether a pair is genuine, and whether it matches
	for i, photo := range photos[:len(photos)/2] {
		face, err := analyzer.enrollProminentFace(t.Context(), photo, Query{})
		if err != nil {
			t.Fatal(err)
		}
		for j, other := range faces {
			c, err := compareEnrolledFaces(t.Context(), [2]enrolledFace{face, other}, 0)
			if err != nil || c.Match != (c.Confidence >= 0.5) {
				t.Fatalf("got %+v, %v", c, err)
			}
			counts[[2]bool{people[i] == people[j], c.Match}]++
		}
		faces = append(faces, face)
	}
	getMatchRate := func(isGenuine bool) float64 {
		matchCount := counts[[2]bool{isGenuine, true}]
		return matchCount / (matchCount + counts[[2]bool{isGenuine, false}])
	}
	t.Logf("matched %.2f%% of genuine pairs and %.2f%% of impostor pairs: %v", 100*getMatchRate(true), 100*getMatchRate(false), counts)
	// The bounds of both tests leave room for a few pairs that another CPU rounds differently.
	if getMatchRate(true) < 0.97 || getMatchRate(false) > 0.015 {
		t.Error("expected at least 97% and at most 1.5%")
	}

	forward, forwardErr := analyzer.Compare(t.Context(), photos[0], photos[1], Query{})
	backward, backwardErr := analyzer.Compare(t.Context(), photos[1], photos[0], Query{FalseAccept: 1e-4})
	if err := cmp.Or(forwardErr, backwardErr); err != nil || forward.Score != backward.Score || backward.Confidence >= forward.Confidence {
		t.Errorf("got %+v, and %+v reversed at a lower rate: %v", forward, backward, err)
	}
	if _, err := analyzer.Compare(t.Context(), photos[0], source.Images("", synth.Scene(320, 240, 1)), Query{}); !errors.Is(err, ErrNoFace) {
		t.Errorf("got %v, expected %v", err, ErrNoFace)
	}
}

func TestRealDataCluster(t *testing.T) {
	photos, people := loadLFW(t, 5)
	faces, err := newRealAnalyzer(t).Cluster(t.Context(), source.Join(photos...), Query{})
	if err != nil {
		t.Fatal(err)
	}
	clusters := make([]int, len(photos)) // of each photo's labelled face, which covers its centre
	for _, face := range faces {
		if centre := face.Box.Min.Add(face.Box.Max).Div(2); max(centre.X, centre.Y) < 155 && min(centre.X, centre.Y) > 95 {
			clusters[face.Index] = face.Cluster
		}
	}
	var pairCount, samePerson, sameCluster, both float64
	for i := range photos {
		for j := range i {
			isSamePerson, isSameCluster := people[i] == people[j], clusters[i] > 0 && clusters[i] == clusters[j]
			pairCount, samePerson, sameCluster = pairCount+1, samePerson+toFloat(isSamePerson), sameCluster+toFloat(isSameCluster)
			both += toFloat(isSamePerson && isSameCluster)
		}
	}
	chance := samePerson * sameCluster / pairCount
	adjustedRandIndex := (both - chance) / ((samePerson+sameCluster)/2 - chance)
	if t.Logf("the adjusted Rand index of %d photos is %.3f", len(photos), adjustedRandIndex); adjustedRandIndex < 0.96 {
		t.Error("expected at least 0.96")
	}
}

func toFloat(b bool) float64 { return map[bool]float64{true: 1}[b] }
