// Command objects measures the default recogniser of objects, and makes its shipped statistics.
//
//	objects axes      -caltech DIR -out FILE            principal axes of patch tokens
//	objects weights   -caltech DIR -coil DIR -eth DIR   coefficients that verify a match
//	objects calibrate -caltech DIR -coil DIR            an impostor's score distribution
//	objects report    -caltech DIR -coil DIR -eth DIR   open-set accuracy at the default threshold
//
// report uses the test half of the data unless -development is given, and the others use the
// development half. docs/objects.md describes the trials.
package main

import (
	"context"
	"flag"
	"log"
	"os"
	"slices"

	"github.com/sparsight/sparsight/features"
)

func main() {
	log.SetFlags(0)
	if len(os.Args) < 2 || !slices.Contains([]string{"axes", "weights", "calibrate", "report"}, os.Args[1]) {
		log.Fatal("usage: objects axes|weights|calibrate|report [FLAG...]")
	}
	command, flags := os.Args[1], flag.NewFlagSet("objects", flag.ExitOnError)
	var data dataset
	var bench bench
	flags.StringVar(&data.caltechDirectory, "caltech", "", "Caltech-101's `directory` of categories")
	flags.StringVar(&data.coilDirectory, "coil", "", "COIL-20's `directory` of images")
	flags.StringVar(&data.ethDirectory, "eth", "", "ETH-80's `directory`, with its segmentation maps")
	flags.BoolVar(&data.isDevelopment, "development", command != "report", "use the development half")
	flags.StringVar(&bench.cacheDirectory, "cache", "", "keep features in this `directory`")
	outputPath := flags.String("out", "", "the `file` that axes writes")
	flags.IntVar(&data.maxCategoryCount, "categories", 51, "the maximum `number` of Caltech categories")
	flags.IntVar(&bench.galleryCount, "galleries", 20, "the `number` of random galleries of each size")
	trialNames := flags.String("trials", "coil,eth,categories,pictures", "the `trials` that report runs")
	_ = flags.Parse(os.Args[2:]) // exits on an error

	ctx := context.Background()
	var err error
	bench.set, err = features.New(features.Options{Kind: features.Hybrid, Objects: true})
	if err == nil {
		err = data.listCategories()
	}
	switch {
	case err != nil:
	case command == "axes":
		err = writeAxes(ctx, data, *outputPath)
	case command == "weights":
		err = bench.printWeights(ctx, data)
	case command == "calibrate":
		err = bench.printImpostorKnots(ctx, data.newCOILTrial())
	default:
		err = bench.printReport(ctx, data, *trialNames)
	}
	if err != nil {
		log.Fatal(err)
	}
}
