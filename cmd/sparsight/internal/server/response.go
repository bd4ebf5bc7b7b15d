package server

import (
	"encoding/json"
	"maps"
	"net/http"
	"strconv"

	"github.com/sparsight/sparsight/cmd/sparsight/internal/server/api"
	"github.com/sparsight/sparsight/internal/sanitize"
)

const (
	jsonType = "application/json"
	jpegType = "image/jpeg"
)

// writeResult sends what an [api.Handler] returned.
func (s *server) writeResult(w http.ResponseWriter, protocol *api.Protocol, result any, err error) {
	response, ok := result.(api.Response)
	if !ok {
		response = api.Response{Status: http.StatusOK, Body: result}
	}
	if err == nil {
		err = writeResponse(w, response)
	}
	if err != nil {
		s.writeError(w, protocol, err)
	}
}

func (s *server) writeError(w http.ResponseWriter, protocol *api.Protocol, err error) {
	response := protocol.FormatError(err)
	switch response.Status {
	case http.StatusUnauthorized:
		w.Header().Set("WWW-Authenticate", "Bearer")
	case http.StatusTooManyRequests, http.StatusServiceUnavailable:
		w.Header().Set("Retry-After", "1")
	case http.StatusInternalServerError:
		s.Log.Print(sanitize.Terminal(err.Error()))
	}
	_ = writeResponse(w, response) // an error body always encodes
}

// writeResponse fails, without writing, only if the body cannot be encoded.
func writeResponse(w http.ResponseWriter, response api.Response) error {
	body, ok := response.Body.([]byte)
	if !ok {
		encoded, err := json.Marshal(response.Body)
		if err != nil {
			return err
		}
		body = append(encoded, '\n')
		w.Header().Set("Content-Type", jsonType)
	}
	maps.Copy(w.Header(), response.Header)
	w.Header().Set("Content-Length", strconv.Itoa(len(body)))
	w.WriteHeader(response.Status)
	_, _ = w.Write(body) // it fails only if the client has disconnected
	return nil
}
