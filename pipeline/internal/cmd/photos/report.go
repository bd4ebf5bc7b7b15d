package main

import (
	"context"
	"fmt"
	"regexp"
	"slices"
	"strings"

	"github.com/sparsight/sparsight/classify"
	"github.com/sparsight/sparsight/features"
	"github.com/sparsight/sparsight/internal/sliceutil"
)

// report prints Markdown tables.
type report struct {
	sets            imageSets
	half            half
	hybrid, patches *featureCache
	peers           []system
}

func newReport(sets imageSets, opencvPath, dlibPath string) (r *report, err error) {
	r = &report{sets: sets, half: test}
	for _, peer := range []struct {
		name, path string
		rule       peerRule
	}{{"network", opencvPath, cosineToMean}, {"dlib", dlibPath, nearestDistance}} {
		if peer.path != "" {
			s, err := loadPeer(peer.name, peer.path, peer.rule)
			if err != nil {
				return nil, err
			}
			r.peers = append(r.peers, s)
		}
	}
	if r.hybrid, err = newFeatureCache(features.Hybrid); err != nil {
		return nil, err
	}
	r.patches, err = newFeatureCache(features.Patches)
	return r, err
}

// A row is one protocol, which formats its result for a system.
type row struct {
	name    string
	measure func(context.Context, system) (string, error)
}

func (r *report) printTables(ctx context.Context, names []string, rowFilter, columnFilter *regexp.Regexp) error {
	own := []system{
		r.hybrid.newSystem(variant{name: "embedding", kind: features.EmbeddingOnly}),
		r.hybrid.newSystem(variant{name: "hybrid", kind: features.Hybrid}),
	}
	all := slices.Concat(r.peers, own)
	ablations := []system{r.hybrid.newSystem(variant{name: "plain atoms only", kind: features.EmbeddingOnly, plainOnly: true})}
	for _, method := range []string{"bayes", "ramc", "crc"} {
		ablations = append(ablations, r.hybrid.newSystem(variant{name: method, kind: features.EmbeddingOnly, method: method}))
	}
	tables := map[string]struct {
		systems []system
		rows    []row
	}{
		"ranking":    {all, r.listRankingRows()},
		"households": {all, r.listHouseholdRows("lfw", "lfw-55", "lfw-40", "lfw-mask")},
		"rates":      {own, r.listRateRows()},
		"cameras":    {all, r.listCameraRows()},
		"ablation":   {ablations, r.listRankingRows()},
		"patches": {
			[]system{r.patches.newSystem(variant{name: "patches", kind: features.Patches})},
			slices.Concat(r.listRankingRows(), r.listHouseholdRows("lfw", "lfw-55", "lfw-40", "lfw-mask")),
		},
	}
	for _, name := range names {
		table, ok := tables[name]
		if !ok {
			return fmt.Errorf("unknown table %q", name)
		}
		table.systems = sliceutil.Filter(table.systems, func(s system) bool { return columnFilter.MatchString(s.name) })
		header := sliceutil.Map(table.systems, func(s system) string { return s.name })
		fmt.Printf("\n| %s | %s |\n|---|%s\n", name, strings.Join(header, " | "), strings.Repeat("--:|", len(header)))
		for _, row := range sliceutil.Filter(table.rows, func(candidate row) bool { return rowFilter.MatchString(candidate.name) }) {
			cells := make([]string, len(table.systems))
			for i, s := range table.systems {
				var err error
				if cells[i], err = row.measure(ctx, s); err != nil {
					return fmt.Errorf("%s, %s: %w", row.name, s.name, err)
				}
			}
			fmt.Printf("| %s | %s |\n", row.name, strings.Join(cells, " | "))
		}
	}
	return nil
}

// listRankingRows measures rank-1 accuracy, and members named at 1% false accepts.
func (r *report) listRankingRows() (rows []row) {
	add := func(name string, gallery, probes []photo) {
		if len(probes) > 0 {
			rows = append(rows, row{name, func(ctx context.Context, s system) (string, error) {
				outcomes, err := s.recognize(ctx, gallery, probes)
				return formatRanking(outcomes), err
			}})
		}
	}
	enrolled, _ := r.sets.split("lfw", r.half)
	for _, set := range []string{"lfw", "lfw-mask"} {
		members, others := r.sets.split(set, r.half)
		for _, photoCount := range []int{1, maxEnrolledPhotos} {
			add(fmt.Sprintf("%s, %d enrolled", set, photoCount), selectFirst(enrolled, photoCount), slices.Concat(selectProbes(members), selectFirst(others, 1)))
		}
	}
	const sessionLength, firstSunglasses, firstScarf = 13, 7, 10
	people, _ := r.sets.split("ar", r.half)
	gallery := selectFirst(r.sets["ar"], 1)
	add("ar, sunglasses", gallery, selectPhotos(people, func(i int) bool { return i%sessionLength >= firstSunglasses && i%sessionLength < firstScarf }))
	add("ar, scarves", gallery, selectPhotos(people, func(i int) bool { return i%sessionLength >= firstScarf }))
	return rows
}

// formatRanking takes the threshold from every probe's best wrong class, so that members
// serve as impostors too.
func formatRanking(outcomes []outcome) string {
	if len(outcomes) == 0 {
		return ""
	}
	threshold := findThreshold(sliceutil.Map(outcomes, func(o outcome) float64 { return o.wrongScore }), 0.01)
	return fmt.Sprintf("%.1f / %.1f", computePercent(outcomes, true, func(o outcome) bool { return o.isCorrect }),
		computePercent(outcomes, true, func(o outcome) bool { return o.isCorrect && o.score > threshold }))
}

// listHouseholdRows measures members and impostors named at the default threshold.
func (r *report) listHouseholdRows(setNames ...string) (rows []row) {
	for _, set := range setNames {
		enrolledSet, _, _ := strings.Cut(set, "-")
		enrolled, _ := r.sets.split(enrolledSet, r.half)
		if members, others := r.sets.split(set, r.half); len(members) > 0 {
			rows = append(rows, row{"households, " + set, func(ctx context.Context, s system) (string, error) {
				outcomes, err := runHouseholds(ctx, s, enrolled, members, others)
				return formatNamed(outcomes), err
			}})
		}
	}
	return rows
}

// runHouseholds enrols each five people of enrolled, and probes with their later photos in
// members. The impostors are a third of others or, if there are none, the remaining members.
func runHouseholds(ctx context.Context, s system, enrolled, members, others []person) (outcomes []outcome, err error) {
	const size = 5
	for start := 0; start+size <= len(enrolled); start += size {
		probes := selectProbes(members)
		if len(others) > 0 {
			third := len(others) / 3
			probes = slices.Concat(selectProbes(members[start:][:size]), selectFirst(others[start/size%3*third:][:third], 1))
		}
		own, err := s.recognize(ctx, selectFirst(enrolled[start:][:size], maxEnrolledPhotos), probes)
		if err != nil {
			return nil, err
		}
		outcomes = append(outcomes, own...)
	}
	return outcomes, nil
}

func formatNamed(outcomes []outcome) string {
	if len(outcomes) == 0 {
		return ""
	}
	isNamed := func(o outcome) bool { return o.isAccepted(classify.DefaultFalseAccept) && (o.isCorrect || !o.isMember) }
	return fmt.Sprintf("%.1f / %.1f", computePercent(outcomes, true, isNamed), computePercent(outcomes, false, isNamed))
}

// listRateRows measures impostors named at stated rates of 0.01, 0.05 and 0.2.
func (r *report) listRateRows() (rows []row) {
	add := func(name string, run func(context.Context, system) ([]outcome, error)) {
		rows = append(rows, row{name, func(ctx context.Context, s system) (string, error) {
			outcomes, err := run(ctx, s)
			return strings.Join(sliceutil.Map([]float64{0.01, 0.05, 0.2}, func(rate float64) string {
				return fmt.Sprintf("%.1f", computePercent(outcomes, false, func(o outcome) bool { return o.isAccepted(rate) }))
			}), " / "), err
		}})
	}
	members, others := r.sets.split("lfw", r.half)
	_, fillers := r.sets.split("lfw", 1-r.half)
	for _, classCount := range []int{1, 5, 45, 1000} {
		pool := others
		if classCount > len(members) {
			pool = slices.Concat(fillers, others)
		}
		add(fmt.Sprintf("%d enrolled", classCount), func(ctx context.Context, s system) ([]outcome, error) {
			return runGalleries(ctx, s, members, pool, classCount)
		})
	}
	for _, set := range []string{"lfw-55", "lfw-40", "lfw-mask"} {
		if degraded, others := r.sets.split(set, r.half); len(degraded) > 0 {
			add("households, "+set, func(ctx context.Context, s system) ([]outcome, error) {
				return runHouseholds(ctx, s, members, degraded, others)
			})
		}
	}
	return rows
}

// listCameraRows measures Georgia Tech's households, and galleries whose people share a
// camera with the impostors.
func (r *report) listCameraRows() []row {
	rows := r.listHouseholdRows("gt", "gt-squeezed", "gt-dark", "gt-infrared")
	add := func(name string, gallery, probes []photo) {
		rows = append(rows, row{name, func(ctx context.Context, s system) (string, error) {
			outcomes, err := s.recognize(ctx, gallery, probes)
			return formatNamed(outcomes), err
		}})
	}
	if people, _ := r.sets.split("gt", r.half); len(people) > 0 {
		lfwPeople, _ := r.sets.split("lfw", r.half)
		add("1 of gt and 10 of lfw", selectFirst(slices.Concat(people[:1], lfwPeople[:10]), maxEnrolledPhotos), selectProbes(people))
	}
	if people, _ := r.sets.split("ar", r.half); len(people) > 0 {
		enrolled := sliceutil.SampleEvenly(people, len(people)/2)
		add("25 of ar", selectFirst(enrolled, 1), selectPhotos(people, func(i int) bool { return i%13 >= 7 }))
	}
	return rows
}

// computePercent returns the percentage of the members', or else the impostors', outcomes that satisfy predicate.
func computePercent(outcomes []outcome, isMember bool, predicate func(outcome) bool) float64 {
	selected := sliceutil.Filter(outcomes, func(o outcome) bool { return o.isMember == isMember })
	return 100 * float64(len(sliceutil.Filter(selected, predicate))) / float64(len(selected))
}
