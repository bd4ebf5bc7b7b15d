package cli

import (
	"context"
	"crypto/rand"
	"errors"
	"log"
	"net"
	"net/url"
	"strconv"
	"time"

	"github.com/urfave/cli/v3"

	"github.com/sparsight/sparsight/cmd/sparsight/internal/server"
	"github.com/sparsight/sparsight/features"
	"github.com/sparsight/sparsight/internal/usererror"
	"github.com/sparsight/sparsight/pipeline"
)

// serveLockTimeout is how long a request waits for another process's lock. Clients
// time out after 10 seconds, and must learn the cause before that.
const serveLockTimeout = 3 * time.Second

func newServeCommand() *cli.Command {
	return &cli.Command{
		Name:  "serve",
		Usage: "offer the gallery as a web page and a JSON API",
		Description: formatDescription(`The model stays in memory, and reflects every change to the gallery. A gallery
that does not exist yet is created by its first enrolment. Clients of CompreFace
and DeepStack work too. Every client needs the token: unless you give one, it is
generated, saved in your configuration directory and included in the printed URL.
Ctrl-C completes the requests in flight, and exits.`,
			"sparsight serve",
			`curl --oauth2-bearer "$(cat ~/.config/sparsight/token)" --data-binary @visitor.jpg localhost:8377/api/v1/classify`,
			"sparsight serve --listen :8377"),
		Flags: []cli.Flag{
			&cli.StringFlag{Name: "listen", Usage: "listen on `HOST:PORT`; port 0 picks a free one", Value: "127.0.0.1:8377", Validator: requireNonEmpty},
			&cli.StringFlag{
				Name: "token", Usage: "require this `SECRET` of clients; the variable keeps it out of the process list",
				Sources: cli.EnvVars("SPARSIGHT_TOKEN"), DefaultText: "a generated one",
			},
			&cli.BoolFlag{Name: "no-auth", Usage: "require no token, so that any user of this machine has access; loopback only"},
			&cli.StringFlag{Name: "features", Usage: "the `KIND` of features of a new gallery; patches needs no download", Validator: requireOneOf(features.Kinds()...)},
		},
		Action: newAction(runServe),
	}
}

func runServe(ctx context.Context, c *call) error {
	if _, err := c.getArguments(0, 0); err != nil {
		return err
	}
	if err := checkAuthFlags(c); err != nil {
		return err
	}
	address, err := server.ResolveAddress(c.String("listen"), !c.Bool("no-auth"))
	if err != nil {
		return err
	}
	listener, err := net.ListenTCP("tcp", address)
	if err != nil {
		return usererror.Hint(err, "choose another address with --listen")
	}
	defer listener.Close()
	kind, models := c.String("features"), c.getModelStore()
	gallery := server.NewReloader(c.String("db"), pipeline.Options{InitialFeatures: kind, Models: models, LockTimeout: serveLockTimeout})
	defer gallery.Close()
	err = gallery.Use(ctx, func(g *pipeline.Gallery) error { return loadModel(ctx, c, g) })
	if errors.Is(err, pipeline.ErrBusy) {
		c.notef("%v; the first query will load the model", err)
	} else if err != nil {
		return err
	}
	pageURL, token := formatPageURL(listener.Addr().(*net.TCPAddr)), c.String("token")
	if token == "" && !c.Bool("no-auth") {
		if token, err = loadDefaultToken(c); err != nil {
			return err
		}
		pageURL += "#token=" + url.QueryEscape(token) // browsers send no fragment, so proxies cannot log it
	}
	if err := c.print(map[string]string{"url": pageURL}, []string{"url"}, []row{{pageURL}}); err != nil {
		return err
	}
	if !address.IP.IsLoopback() {
		c.notef("listening on %s without encryption: on a network that you do not trust, put an HTTPS proxy in front", listener.Addr())
	}
	c.notef("serving %s; press Ctrl-C to stop", c.String("db"))
	analyzer := pipeline.NewAnalyzer(pipeline.FaceOptions{Models: models, BuiltIn: kind != "" && !features.UsesNetwork(kind), KeepCrops: true})
	return server.Serve(ctx, listener, gallery, server.Options{Token: token, Analyzer: analyzer, Log: log.New(c.stderr, "sparsight: ", 0)})
}

func checkAuthFlags(c *call) error {
	switch token := c.String("token"); {
	case token == "":
		return nil
	case c.Bool("no-auth"):
		return usererror.Hint(usererror.Usagef("--no-auth conflicts with a token"), "leave out --no-auth, or unset --token and SPARSIGHT_TOKEN")
	default:
		return usererror.Hint(server.CheckToken(token), "unset --token and SPARSIGHT_TOKEN to have one generated")
	}
}

// loadDefaultToken returns the saved token, or a temporary one where none can be saved.
func loadDefaultToken(c *call) (string, error) {
	token, path, err := server.LoadToken()
	if errors.Is(err, server.ErrTokenNotSaved) {
		c.notef("%v; the token in the URL is valid until the server exits", err)
		return rand.Text(), nil
	} else if err == nil {
		c.notef("the token is in %s", path)
	}
	return token, err
}

// loadModel fits or loads the model ahead of the first request. It rejects --features that
// differ from the gallery's, since they would have no effect.
func loadModel(ctx context.Context, c *call, gallery *pipeline.Gallery) error {
	info, err := gallery.Info(ctx)
	switch kind := c.String("features"); {
	case err != nil:
		return err
	case info.Samples == 0:
		c.notef("nothing is enrolled in %s yet: add someone on the page", c.String("db"))
		return nil
	case kind != "" && kind != info.FeatureConfig.Features:
		return usererror.Hint(usererror.Usagef("%s has %s features, not %s", c.String("db"), info.FeatureConfig.Features, kind),
			"leave out --features, or convert the gallery with 'sparsight enroll --features %s'", kind)
	}
	_, err = gallery.Model(ctx)
	return err
}

// formatPageURL returns the page's URL for a browser on this machine.
func formatPageURL(address *net.TCPAddr) string {
	host := address.String()
	if address.IP.IsUnspecified() {
		host = "localhost:" + strconv.Itoa(address.Port)
	}
	return (&url.URL{Scheme: "http", Host: host, Path: "/"}).String()
}
