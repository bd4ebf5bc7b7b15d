package server

import (
	"archive/zip"
	"fmt"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/sparsight/sparsight/internal/realdata"
	"github.com/sparsight/sparsight/pipeline"
)

// startServerWithModels serves with the default features and the real networks.
func startServerWithModels(t *testing.T) *testServer {
	return startServer(t, withToken, func(c *testConfig) {
		c.gallery = pipeline.Options{Models: pipeline.Models{Directory: realdata.Path(t, "models")}}
	})
}

var lfwPeople = []string{"Kofi_Annan", "Jennifer_Aniston", "Jean_Chretien", "Jiang_Zemin"}

// readLFW returns the first photoCount photos of lfwPeople[person].
func readLFW(t *testing.T, person, photoCount int) [][]byte {
	archive, err := zip.OpenReader(realdata.Path(t, "lfw-dev.zip"))
	requireNoError(t, err)
	defer archive.Close()
	photos := make([][]byte, photoCount)
	for i := range photos {
		photos[i], err = fs.ReadFile(archive, fmt.Sprintf("lfw/%[1]s/%[1]s_%04d.jpg", lfwPeople[person], i+1))
		requireNoError(t, err)
	}
	return photos
}

func TestDoubleTakeOnRealPhotos(t *testing.T) {
	s := startServerWithModels(t)
	var probes [][]byte
	for person, name := range lfwPeople {
		photos := readLFW(t, person, 12)
		if probes = append(probes, photos[2:]...); person < 2 {
			s.trainAsDoubleTake(name, photos[:2]...)
		}
	}
	s.expectDoubleTakeToAgree(probes...)
}

func TestCompareAndClusterOnRealPhotos(t *testing.T) {
	s := startServerWithModels(t)
	doc := s.fetchSpec()
	first, second := readLFW(t, 0, 3), readLFW(t, 1, 2)
	doc.validateResponse(t, s.send(s.newForm("/compare", nil, first[0], first[1])).expectOK(`"match":true`))
	s.send(s.newForm("/compare", nil, first[0], second[0])).expectOK(`"match":false`)
	s.send(s.newForm("/compare", nil, first[0], drawPhoto(64, 64))).expectError(422, "unusable")

	response := s.send(s.newForm("/cluster?crops=true&min_face_size=70", nil, slices.Concat(first, second)...))
	doc.validateResponse(t, response)
	var body struct{ Faces []struct{ Cluster int } }
	if response.expectOK(`"crop":"data:image/`).decode(&body); fmt.Sprint(body.Faces) != "[{1} {1} {1} {2} {2}]" {
		t.Errorf("the clusters of three photos of one person and two of another are %v", body.Faces)
	}
	s.expectClasses("")
	s.enroll("ann", first[:2]...)
	doc.validateResponse(t, s.call(post, "/explain", first[2]))
}

// TestSDKs runs the scripts in sdktest, which use the published client libraries.
func TestSDKs(t *testing.T) {
	python := os.Getenv("SPARSIGHT_SDK_PYTHON")
	if python == "" {
		t.Skip("set SPARSIGHT_SDK_PYTHON to a Python with sdktest/requirements.txt installed, and run npm ci")
	}
	directory := t.TempDir()
	files := map[string][]byte{"bob1": readLFW(t, 1, 1)[0], "stranger": readLFW(t, 2, 1)[0], "empty": drawPhoto(320, 240)}
	for i, photo := range readLFW(t, 0, 4) {
		files[fmt.Sprint("ann", i+1)] = photo
	}
	for name, data := range files {
		requireNoError(t, os.WriteFile(filepath.Join(directory, name+".jpg"), data, 0o600))
	}
	for script, interpreter := range map[string]string{"python_sdks.py": python, "javascript_sdk.js": "node"} {
		t.Run(script, func(t *testing.T) {
			s := startServerWithModels(t)
			path, err := filepath.Abs(filepath.Join("sdktest", script))
			requireNoError(t, err)
			command := exec.CommandContext(t.Context(), interpreter, path, strings.TrimPrefix(s.url, "http://127.0.0.1:"), testToken)
			command.Dir, command.Env = directory, append(os.Environ(), "no_proxy=127.0.0.1")
			if output, err := command.CombinedOutput(); err != nil {
				t.Errorf("%v:\n%s", err, output)
			}
			s.expectClasses("")
		})
	}
}
