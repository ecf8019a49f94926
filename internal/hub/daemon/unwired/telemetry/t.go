// Package telemetry stands in until the real one is on main.
package telemetry

import (
	"context"
	"io"
	"log/slog"
	"net/http"

	"hubd/internal/hub/api"
	"hubd/internal/hub/config"
	"hubd/internal/hub/mask"
)

type Options struct {
	Log     *slog.Logger
	Masker  *mask.Masker
	Version string
	Status  func() api.Status
}
type Telemetry struct{}

func New(Options) *Telemetry                      { return nil }
func (*Telemetry) Configure(config.Tracing) error { return nil }
func (*Telemetry) Observe(*api.Event)             {}
func (*Telemetry) Metrics() http.Handler          { return http.NotFoundHandler() }
func (*Telemetry) Outputs() []api.OutputStatus    { return nil }
func (*Telemetry) Close(context.Context)          {}
func NewLogger(w io.Writer, _ bool, _ *mask.Masker) (*slog.Logger, func()) {
	return slog.New(slog.NewJSONHandler(w, nil)), func() {}
}
