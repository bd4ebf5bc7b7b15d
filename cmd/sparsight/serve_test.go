//go:build unix

package main

import (
	"bytes"
	"encoding/json"
	"errors"
	"io"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/sparsight/sparsight/internal/synth"
)

func must[T any](v T, err error) T {
	if err != nil {
		panic(err)
	}
	return v
}

// startServer runs "sparsight serve" until the test ends, and returns the URL that it prints.
func startServer(t *testing.T, flags ...string) string {
	server := exec.Command("sparsight", append([]string{"serve", "--listen", "127.0.0.1:0", "--format", "json"}, flags...)...)
	stdout := json.NewDecoder(must(server.StdoutPipe()))
	if err := server.Start(); err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() {
		if err := errors.Join(server.Process.Signal(os.Interrupt), server.Wait()); err != nil {
			t.Errorf("Ctrl-C: %v", err)
		}
	})
	var output struct{ URL string }
	if err := stdout.Decode(&output); err != nil {
		t.Fatal(err)
	}
	return output.URL
}

func sendRequest(method, url, token string, body []byte) string {
	request := must(http.NewRequest(method, url, bytes.NewReader(body)))
	request.Header.Set("Authorization", "Bearer "+token)
	response := must(http.DefaultClient.Do(request))
	defer response.Body.Close()
	return strings.TrimSpace(string(must(io.ReadAll(response.Body))))
}

func TestServerAnswersAsTheCommandDoes(t *testing.T) {
	const token = "0123456789abcdef"
	writeFaceArchive(t, 6)
	t.Setenv("SPARSIGHT_TOKEN", token)
	pageURL := startServer(t)
	probe := synth.PNG(synth.Face(1, 9, synth.Sunglasses))
	runCommand := func(line string) string {
		command := exec.Command("sparsight", strings.Fields(line+" --format json")...)
		command.Stdin = bytes.NewReader(probe)
		return strings.TrimSpace(string(must(command.Output())))
	}
	for _, c := range []struct{ change, line, path string }{
		{"enroll faces.zip", "classify - --false-accept 0.1", "classify?false_accept=0.1"},
		{"gallery rename p1 ann", "verify ann -", "verify?label=ann"},
		{"train --method crc", "classify - --top 1 --closed-set", "classify?top=1&closed_set=true"},
	} {
		runCommand(c.change)
		if actual, expected := sendRequest(http.MethodPost, pageURL+"api/v1/"+c.path, token, probe), `{"answers":[`+runCommand(c.line)+`]}`; actual != expected {
			t.Errorf("after %s, the server returns\n%s\nand the command\n%s", c.change, actual, expected)
		}
	}
}

func TestServerRequiresAGeneratedTokenByDefault(t *testing.T) {
	t.Chdir(t.TempDir())
	for name, value := range map[string]string{"HOME": t.TempDir(), "XDG_CONFIG_HOME": "", "SPARSIGHT_TOKEN": ""} {
		t.Setenv(name, value)
	}
	isAccepted := func(pageURL, token string) bool {
		return strings.Contains(sendRequest(http.MethodGet, pageURL+"api/v1/classes", token, nil), `"classes"`)
	}
	startWithDefaultToken := func() string {
		pageURL, token, _ := strings.Cut(startServer(t), "#token=")
		if len(token) < 16 || isAccepted(pageURL, "") || !isAccepted(pageURL, token) {
			t.Fatalf("%s does not require the token %q", pageURL, token)
		}
		return token
	}
	token := startWithDefaultToken()
	path := filepath.Join(must(os.UserConfigDir()), "sparsight", "token")
	if mode := must(os.Stat(path)).Mode(); mode != 0o600 || string(must(os.ReadFile(path))) != token+"\n" || startWithDefaultToken() != token {
		t.Errorf("expected %s to keep the token with mode 0600, got mode %v", path, mode)
	}
	if !isAccepted(startServer(t, "--no-auth"), "") {
		t.Error("--no-auth requires a token")
	}

	if err := os.Chmod(path, 0o644); err != nil {
		t.Fatal(err)
	}
	if output, _ := exec.CommandContext(t.Context(), "sparsight", "serve", "--listen", "127.0.0.1:0").CombinedOutput(); !bytes.Contains(output, []byte("other users have access")) {
		t.Errorf("a world-readable token gives %s", output)
	}
	t.Setenv("HOME", "")
	if startWithDefaultToken() == token {
		t.Error("expected a temporary token where none can be saved")
	}
}
