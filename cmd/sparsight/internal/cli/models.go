package cli

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"slices"
	"strings"

	"github.com/urfave/cli/v3"

	"github.com/sparsight/sparsight/internal/hub"
	"github.com/sparsight/sparsight/internal/usererror"
)

func newModelsCommand() *cli.Command {
	return &cli.Command{
		Name:  "models",
		Usage: "list and download the pretrained networks",
		Commands: []*cli.Command{{
			Name: "list", Usage: "show each network's size, licence and training data, and whether it is on this machine",
			Description: formatDescription("It downloads nothing. --format json adds each file's path, URL and SHA-256.", "sparsight models list"),
			Action:      newAction(listModels),
		}, {
			Name: "pull", Usage: "download networks before their first use, and print their paths", ArgsUsage: "[NAME...]",
			Description: formatDescription("With no names, it pulls all. With --models, it only verifies that directory.",
				"sparsight models pull",
				"sparsight models pull yunet mobilefacenet"),
			Action: newAction(pullModels),
		}},
	}
}

// getModelStore returns the store that --models selects. It shows its downloads.
func (c *call) getModelStore() hub.Store {
	return hub.Store{Directory: c.String("models"), Progress: func(name string, done, total int64) {
		if done == 0 {
			c.notef("downloading model %s (%s); 'sparsight models list' gives its licence and training data", name, formatMegabytes(total))
		}
		c.showProgress("downloading "+name+" (kB)", int(done/1000), int(total/1000))
	}}
}

func formatMegabytes(size int64) formattedNumber { return formatFixed(float64(size)/1e6, 1) + " MB" }

// modelStatus is a network and the state of its file.
type modelStatus struct {
	Name         string `json:"name"`
	Purpose      string `json:"purpose"`
	Status       string `json:"status"` // "present", "absent" or "invalid"
	Path         string `json:"path,omitempty"`
	Error        string `json:"error,omitempty"` // why it is invalid
	File         string `json:"file"`
	URL          string `json:"url"`
	Size         int64  `json:"size"`
	SHA256       string `json:"sha256"`
	Licence      string `json:"licence"`
	TrainingData string `json:"training_data"`
}

func getModelStatus(store hub.Store, m hub.Model) modelStatus {
	status := modelStatus{
		Name: m.Name, Purpose: m.Purpose, File: m.File, URL: m.URL,
		Size: m.Size, SHA256: m.SHA256, Licence: m.Licence, TrainingData: m.TrainingData,
	}
	switch path, err := store.Find(m); {
	case err == nil:
		status.Status, status.Path = "present", path
	case errors.Is(err, fs.ErrNotExist):
		status.Status = "absent"
	default:
		status.Status, status.Error = "invalid", err.Error()
	}
	return status
}

func listModels(_ context.Context, c *call) error {
	if _, err := c.getArguments(0, 0); err != nil {
		return err
	}
	var statuses []modelStatus
	var rows []row
	for _, m := range hub.ListModels() {
		status := getModelStatus(c.getModelStore(), m)
		if status.Error != "" {
			c.notef("%s", status.Error)
		}
		statuses = append(statuses, status)
		rows = append(rows, row{m.Name, m.Purpose, formatMegabytes(m.Size), status.Status, m.Licence, m.TrainingData})
	}
	return c.print(map[string]any{"models": statuses}, []string{"name", "purpose", "size", "status", "licence", "training data"}, rows)
}

func pullModels(ctx context.Context, c *call) error {
	models, err := selectModels(c.Args().Slice())
	if err != nil {
		return err
	}
	results := c.newResultWriter("name", "path")
	var failures []error
	for _, m := range models {
		path, err := c.getModelStore().Fetch(ctx, m)
		if err == nil {
			err = results.add(map[string]string{"name": m.Name, "path": path}, row{m.Name, path})
		}
		if errors.Is(err, hub.ErrUnavailable) {
			failures = append(failures, err)
		} else if err != nil {
			return err
		}
	}
	if err := results.flush(); err != nil || len(failures) == 0 {
		return err
	}
	for _, err := range failures {
		printError(c.stderr, err.Error(), getModelHint(err))
	}
	return fmt.Errorf("%d of %d models could not be pulled", len(failures), len(models))
}

// selectModels returns the models that have these names, or all if there are none.
func selectModels(names []string) ([]hub.Model, error) {
	var selected []hub.Model
	var known []string
	for _, m := range hub.ListModels() {
		known = append(known, m.Name)
		if len(names) == 0 || slices.Contains(names, m.Name) {
			selected = append(selected, m)
		}
	}
	for _, name := range names {
		if !slices.Contains(known, name) {
			return nil, usererror.Hint(usererror.Usagef("there is no model %q", name), "the models are %s", strings.Join(known, ", "))
		}
	}
	return selected, nil
}

// getModelHint names both remedies for an unavailable model, or returns "" for another error.
func getModelHint(err error) string {
	if hint := getDownloadHint(err); hint != "" {
		return hint + ", or enrol with --features patches, which needs no model"
	}
	return ""
}

// getDownloadHint says how to supply an unavailable model, or returns "" for another error.
func getDownloadHint(err error) string {
	cause, ok := errors.AsType[*hub.UnavailableError](err)
	if !ok {
		return ""
	}
	urls := cause.Model.URL
	if cause.Model == hub.YuNet { // which is loaded first, so the embedder would fail next
		urls += " and " + hub.MobileFaceNet.URL
	}
	return fmt.Sprintf("save %s in a directory and give --models DIR", urls)
}

// addDownloadHint is for the commands that have no alternative to the networks.
func addDownloadHint(err error) error {
	if hint := getDownloadHint(err); hint != "" {
		return usererror.Hint(err, "%s", hint)
	}
	return err
}
