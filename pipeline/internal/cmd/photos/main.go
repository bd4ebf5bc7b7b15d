// Command photos fits the statistics that ship for faces in photos, and measures
// recognition on the image sets that bench/photos/prepare.py writes.
//
//	photos whiten    -sets DIR -out features/face_whitening.bin
//	photos calibrate -sets DIR -out features/face_impostors.go
//	photos report    -sets DIR [-tables LIST] [-rows REGEXP] [-columns REGEXP] [-opencv FILE] [-dlib FILE]
//
// whiten and calibrate read only DIR/lfw/PERSON/*.jpg, and only the development half of
// its people. report measures the test half unless -development is set.
package main

import (
	"context"
	"errors"
	"flag"
	"log"
	"os"
	"regexp"
	"strings"
)

func main() {
	log.SetFlags(0)
	if err := run(context.Background(), os.Args[1:]); err != nil {
		log.Fatal("photos: ", err)
	}
}

func run(ctx context.Context, args []string) error {
	errUsage := errors.New("usage: photos whiten|calibrate|report -sets DIR [flags]")
	if len(args) == 0 {
		return errUsage
	}
	flags := flag.NewFlagSet(args[0], flag.ExitOnError)
	root := flags.String("sets", "", "the `directory` of image sets")
	outputPath := flags.String("out", "", "the `file` that whiten or calibrate writes")
	tables := flags.String("tables", "ranking,households,rates,cameras,ablation,patches", "the `list` of tables to report")
	rowFilter, columnFilter := regexp.MustCompile(""), regexp.MustCompile("")
	flags.TextVar(rowFilter, "rows", rowFilter, "report only the rows that match this `regexp`")
	flags.TextVar(columnFilter, "columns", columnFilter, "report only the systems that match this `regexp`")
	isDevelopment := flags.Bool("development", false, "report on the development half")
	opencvPath := flags.String("opencv", "", "the output `file` of peers.py opencv")
	dlibPath := flags.String("dlib", "", "the output `file` of peers.py dlib")
	if err := flags.Parse(args[1:]); err != nil {
		return err
	}
	sets, err := loadSets(*root)
	if err != nil {
		return err
	}
	switch {
	case args[0] == "whiten" && *outputPath != "":
		return writeWhitening(ctx, sets, *outputPath)
	case args[0] == "calibrate" && *outputPath != "":
		return writeCalibration(ctx, sets, *outputPath)
	case args[0] == "report":
		r, err := newReport(sets, *opencvPath, *dlibPath)
		if err != nil {
			return err
		}
		if *isDevelopment {
			r.half = development
		}
		return r.printTables(ctx, strings.Split(*tables, ","), rowFilter, columnFilter)
	}
	return errUsage
}
