package daemon

import (
	"context"
	"fmt"
	"os"
	"reflect"
	"time"

	"hubd/internal/hub"
	"hubd/internal/hub/api"
	"hubd/internal/hub/config"
	"hubd/internal/hub/mask"
	"hubd/internal/hub/policy"
)

// lookEvery is how often the files are compared. Polling sees what file events miss: replaced
// links, and files mounted into a container. A change must hold for one look, so that a half-written file is not read.
const lookEvery = 250 * time.Millisecond

// fileStamp changes when one of the files does.
type fileStamp string

func stamp(paths ...string) (s fileStamp) {
	for _, path := range paths {
		if info, err := os.Stat(path); err == nil {
			s += fileStamp(fmt.Sprint(info.Size(), info.ModTime().UnixNano(), " "))
		}
	}
	return s
}

// watch reloads on a signal, and when the config or a certificate changes, until ctx ends.
func (d *daemon) watch(ctx context.Context, configStamp fileStamp) {
	ticker := time.NewTicker(lookEvery)
	defer ticker.Stop()
	loaded := configStamp + stamp(d.sites.files...)
	last := loaded
	for {
		select {
		case <-ctx.Done():
			return
		case <-d.opts.Reload:
		case <-ticker.C:
			before := last
			if last = stamp(d.opts.ConfigPath) + stamp(d.sites.files...); last == loaded || last != before {
				continue
			}
		}
		loaded = stamp(d.opts.ConfigPath) + stamp(d.sites.files...)
		d.reload(ctx)
	}
}

func (d *daemon) reload(ctx context.Context) {
	cfg, rules, err := load(d.opts.ConfigPath)
	if err == nil {
		err = d.apply(ctx, cfg, rules)
	}
	if err != nil {
		text := d.masker.Text(err.Error())
		d.configError.Store(&text)
		d.journal.Record(&api.Event{Type: api.TypeHub, Outcome: api.OutcomeReloadFailed, Reason: text})
		d.log.Error("the config was not reloaded; the last good one stays in force", "error", err)
		return
	}
	d.configError.Store(nil)
	d.journal.Record(&api.Event{Type: api.TypeHub, Outcome: api.OutcomeReloaded})
	d.log.Info("reloaded")
}

// apply puts a config in force whole, or not at all.
func (d *daemon) apply(ctx context.Context, cfg *config.Config, rules *policy.Rules) error {
	for _, token := range cfg.Tokens() {
		// Whatever needs a token reports that it cannot be read.
		if secret, err := token.Read(); err == nil {
			d.masker.Learn(mask.Secret{Value: secret})
		}
	}
	previous := d.sources.config
	sites, err := d.sites.prepare(ctx, cfg)
	if err != nil {
		return err
	}
	change, err := d.sources.prepare(cfg)
	if err == nil && (previous == nil || !reflect.DeepEqual(previous.Tracing, cfg.Tracing)) {
		err = d.telemetry.Configure(cfg.Tracing)
		d.tracing.Store(len(d.telemetry.Outputs()) > 0)
	}
	if err != nil {
		sites.abandon()
		change.abandon()
		return err
	}
	if previous == nil || previous.Name != cfg.Name || !reflect.DeepEqual(previous.Notify, cfg.Notify) {
		d.notifying.start(ctx, cfg)
	}
	if previous != nil && change.replacesAny() {
		// Keys and rules change at once. An upstream serves on until its replacement has had time to connect.
		d.hub.Configure(hub.Setup{Config: cfg, Rules: rules, Sources: change.meanwhile()})
	}
	if previous == nil || change.replacesAny() {
		change.settle(ctx)
	}
	d.hub.Configure(hub.Setup{Config: cfg, Rules: rules, Sources: change.sources()})
	d.sources.commit(cfg, change)
	d.sites.commit(ctx, sites)
	return nil
}

func (d *daemon) needsRestart(cfg *config.Config) (warnings []string) {
	if first := d.first; cfg.StateDir != first.StateDir || !reflect.DeepEqual(cfg.Store, first.Store) ||
		cfg.Admin.Socket != first.Admin.Socket || cfg.Admin.Group != first.Admin.Group {
		return []string{"state_dir, store, admin.socket or admin.group has changed, which takes effect when hubd is restarted"}
	}
	return nil
}
