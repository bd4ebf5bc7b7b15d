package main

import (
	"bytes"
	"context"
	"crypto/rand"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"mime/multipart"
	"net/http"
	"net/url"
	"os"
	"os/exec"
	"path/filepath"

	"github.com/sparsight/sparsight/pipeline"
)

type cliDriver struct{ workspace }

func openCLI(_ context.Context, w workspace) (driver, error) { return cliDriver{w}, nil }

func (w workspace) newCommand(ctx context.Context, args ...string) *exec.Cmd {
	return exec.CommandContext(ctx, w.program, append(args, "--db", w.getPath("gallery.db"), "--format", "json", "--quiet")...)
}

func (d cliDriver) run(ctx context.Context, op operation) error {
	for _, args := range op.commands {
		var stderr bytes.Buffer
		cmd := d.newCommand(ctx, args...)
		cmd.Stdout, cmd.Stderr = io.Discard, &stderr
		if err := cmd.Run(); err != nil {
			return fmt.Errorf("%w: %s", err, &stderr)
		}
	}
	return nil
}

func (cliDriver) close() error { return nil }

type libraryDriver struct {
	*pipeline.Gallery
	analyzer *pipeline.Analyzer
}

func openLibrary(ctx context.Context, w workspace) (driver, error) {
	gallery, err := pipeline.Create(ctx, w.getPath("gallery.db"), pipeline.Options{Features: w.features})
	return libraryDriver{gallery, pipeline.NewAnalyzer(pipeline.FaceOptions{})}, err
}

func (d libraryDriver) run(ctx context.Context, op operation) error {
	if op.call == nil {
		return errors.ErrUnsupported
	}
	return op.call(ctx, d)
}

func (d libraryDriver) close() error { return d.Close() }

// serverDriver is a client of its own `sparsight serve`, on a free loopback port.
type serverDriver struct {
	process     *exec.Cmd
	host, token string
}

// A request is a call of the API. Its files are sent as a form, unless it has a body.
type request struct {
	method, path string
	body         string
	files        []string
}

func openServer(ctx context.Context, w workspace) (driver, error) {
	d := serverDriver{process: w.newCommand(ctx, "serve", "--listen", "127.0.0.1:0", "--features", w.features), token: rand.Text()}
	d.process.Env, d.process.Stderr = append(os.Environ(), "SPARSIGHT_TOKEN="+d.token), os.Stderr
	stdout, err := d.process.StdoutPipe()
	if err == nil {
		err = d.process.Start()
	}
	if err != nil {
		return nil, err
	}
	var started struct{ URL string }
	err = json.NewDecoder(stdout).Decode(&started)
	page, parseErr := url.Parse(started.URL)
	if err != nil || parseErr != nil {
		return nil, errors.Join(err, parseErr, d.close())
	}
	d.host = page.Host
	return d, nil
}

func (d serverDriver) run(ctx context.Context, op operation) error {
	if op.requests == nil {
		return errors.ErrUnsupported
	}
	for _, r := range op.requests {
		if err := d.sendRequest(ctx, r); err != nil {
			return fmt.Errorf("%s %s: %w", r.method, r.path, err)
		}
	}
	return nil
}

func (d serverDriver) sendRequest(ctx context.Context, r request) error {
	body, contentType, err := r.encodeBody()
	if err != nil {
		return err
	}
	call, err := http.NewRequestWithContext(ctx, r.method, "http://"+d.host+"/api/v1"+r.path, body)
	if err != nil {
		return err
	}
	call.Header.Set("Authorization", "Bearer "+d.token)
	call.Header.Set("Content-Type", contentType)
	response, err := http.DefaultClient.Do(call)
	if err != nil {
		return err
	}
	defer response.Body.Close()
	text, err := io.ReadAll(response.Body)
	if response.StatusCode != http.StatusOK {
		return fmt.Errorf("%s: %s", response.Status, text)
	}
	return err
}

func (r request) encodeBody() (body *bytes.Buffer, contentType string, err error) {
	if body = bytes.NewBufferString(r.body); r.files == nil {
		return body, "application/json", nil
	}
	form := multipart.NewWriter(body)
	for _, path := range r.files {
		data, err := os.ReadFile(path)
		if err != nil {
			return nil, "", err
		}
		part, _ := form.CreateFormFile("image", filepath.Base(path)) // a buffer cannot fail
		_, _ = part.Write(data)
	}
	return body, form.FormDataContentType(), form.Close()
}

func (d serverDriver) close() error {
	err := d.process.Process.Kill()
	_ = d.process.Wait() // it reports the kill
	return err
}
