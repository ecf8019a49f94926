// Package daemon puts a hub together from its config, keeps it in step with that file, and takes it apart in order.
package daemon

import (
	"context"
	"errors"
	"io"
	"log/slog"
	"os"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"hubd/internal/hub"
	"hubd/internal/hub/admin"
	"hubd/internal/hub/api"
	"hubd/internal/hub/config"
	"hubd/internal/hub/journal"
	"hubd/internal/hub/mask"
	"hubd/internal/hub/notify"
	"hubd/internal/hub/policy"
	"hubd/internal/hub/store"
	"hubd/internal/hub/telemetry"
)

const (
	// lastRequestsWithin is how long open requests may take from the signal on. It runs alongside the jobs' grace.
	lastRequestsWithin = 5 * time.Second
	// lastWordsWithin is left in any case for replies to be sent, and then for their events.
	lastWordsWithin = time.Second
)

// Options say how to run a hub.
type Options struct {
	ConfigPath string
	Version    string
	// Log takes the log: lines for people on a Terminal, and JSON otherwise.
	Log      io.Writer
	Terminal bool
	// Reload asks for the config to be read again. A changed file does too.
	Reload <-chan os.Signal
}

type daemon struct {
	opts Options
	// first is the config that the hub started with.
	first *config.Config

	log       *slog.Logger
	masker    *mask.Masker
	db        *store.DB
	journal   *journal.Journal
	leases    *journal.Leases
	telemetry *telemetry.Telemetry
	hub       *hub.Hub
	admin     *admin.Server

	sources   sources
	sites     sites
	notifying notifying

	tracing     atomic.Bool
	configError atomic.Pointer[string]
}

// Run serves until ctx ends, and then shuts down gracefully.
func Run(ctx context.Context, opts Options) (err error) {
	seen := stamp(opts.ConfigPath)
	cfg, rules, err := load(opts.ConfigPath)
	if err != nil {
		return err
	}
	d := &daemon{opts: opts, first: cfg, masker: mask.New()}
	d.sources.daemon, d.sites.daemon, d.notifying.daemon = d, d, d
	var flushLog func()
	d.log, flushLog = telemetry.NewLogger(opts.Log, opts.Terminal, d.masker)
	defer flushLog()
	if d.db, err = store.Open(ctx, cfg); err != nil {
		return err
	}
	defer func() { err = errors.Join(err, d.db.Close()) }()

	d.telemetry = telemetry.New(telemetry.Options{
		Log: d.log, Masker: d.masker, Version: opts.Version, Status: func() api.Status { return d.Status(context.WithoutCancel(ctx)) },
	})
	defer within(ctx, lastRequestsWithin, d.telemetry.Close)
	if d.journal, err = journal.Open(ctx, d.db, d.log, d.telemetry.Observe); err != nil {
		return err
	}
	defer func() { err = errors.Join(err, d.journal.Close()) }()
	return d.serve(ctx, rules, seen)
}

func load(path string) (*config.Config, *policy.Rules, error) {
	cfg, err := config.Load(path)
	if err != nil {
		return nil, nil, err
	}
	rules, err := policy.Compile(cfg)
	return cfg, rules, err
}

// within gives a step of the shutdown its own time, since ctx has ended by then.
func within(ctx context.Context, limit time.Duration, step func(context.Context)) {
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), limit)
	defer cancel()
	step(ctx)
}

func (d *daemon) serve(ctx context.Context, rules *policy.Rules, seen fileStamp) (err error) {
	var lease time.Duration
	if d.first.Store != nil {
		lease = d.first.Store.Lease
	}
	d.leases = d.journal.Leases(lease)
	d.hub, err = hub.New(ctx, hub.Options{Journal: d.journal, Leases: d.leases, Masker: d.masker, Log: d.log, Tracing: d.tracing.Load})
	if err != nil {
		return err
	}
	d.admin = admin.New(d.hub, d)
	defer d.sources.close()
	if err := d.apply(ctx, d.first, rules); err != nil {
		return err
	}
	d.journal.Record(&api.Event{Type: api.TypeHub, Outcome: api.OutcomeStarted, Reason: "hubd " + d.opts.Version + " on " + d.first.Name})
	d.log.Info("ready", "version", d.opts.Version, "store", d.db.Kind())

	var working sync.WaitGroup
	working.Go(func() { d.hub.Run(ctx) })
	working.Go(func() { paceCollector(ctx) })
	d.watch(ctx, seen)
	d.log.Info("stopping")
	stopping := time.Now()
	working.Wait()
	within(ctx, max(lastRequestsWithin-time.Since(stopping), lastWordsWithin), d.sites.close)
	within(ctx, lastWordsWithin, d.hub.Settle)
	d.notifying.stop()
	// If this fails, closing the journal reports it.
	_ = d.journal.Commit(func(tx *journal.Tx) error {
		tx.Append(&api.Event{Type: api.TypeHub, Outcome: api.OutcomeStopped, Reason: d.first.Name})
		return nil
	})
	d.admin.Close()
	return nil
}

// Status implements admin.Daemon.
func (d *daemon) Status(ctx context.Context) api.Status {
	status := d.hub.Status(ctx)
	status.Version, status.Journal.Error = d.opts.Version, d.masker.Text(status.Journal.Error)
	status.Outputs = slices.Concat(d.telemetry.Outputs(), d.notifying.current.Load().Outputs())
	status.Warnings = slices.Concat(status.Warnings, d.needsRestart(d.hub.Config()))
	if text := d.configError.Load(); text != nil {
		status.ConfigError = *text
	}
	return status
}

// TestNotifications implements admin.Daemon.
func (d *daemon) TestNotifications(ctx context.Context) []api.OutputStatus {
	return d.notifying.current.Load().Test(ctx)
}

// notifying runs the config's notifier, on the one replica that holds the lease.
type notifying struct {
	*daemon

	current atomic.Pointer[notify.Notifier]
	cancel  context.CancelFunc
	running sync.WaitGroup
}

func (n *notifying) start(ctx context.Context, cfg *config.Config) {
	n.stop()
	notifier := notify.New(cfg.Notify, notify.Options{Journal: n.journal, Masker: n.masker, Log: n.log, HubName: cfg.Name})
	n.current.Store(notifier)
	if len(cfg.Notify) > 0 {
		ctx, n.cancel = context.WithCancel(context.WithoutCancel(ctx))
		n.running.Go(func() { n.leases.Hold(ctx, "notify", notifier.Run) })
	}
}

func (n *notifying) stop() {
	if n.cancel != nil {
		n.cancel()
	}
	n.running.Wait()
}
