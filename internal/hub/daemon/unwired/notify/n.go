// Package notify stands in until the real one is on main.
package notify

import (
	"context"
	"log/slog"

	"hubd/internal/hub/api"
	"hubd/internal/hub/config"
	"hubd/internal/hub/mask"
)

type Options struct {
	Journal any
	Log     *slog.Logger
	Masker  *mask.Masker
	HubName string
}
type Notifier struct{}

func New([]config.Notify, Options) *Notifier              { return nil }
func (*Notifier) Run(context.Context)                     {}
func (*Notifier) Outputs() []api.OutputStatus             { return nil }
func (*Notifier) Test(context.Context) []api.OutputStatus { return nil }
