// Package doctor tries everything that a config names, and says how to mend what fails.
//
// It may run beside the hub. It starts each stdio upstream once, calls no tool, runs no
// playbook, and keeps nothing. What it reports is masked, and safe for a terminal.
package doctor

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"
	"sync"
	"time"
	"unicode"

	"hubd/internal/hub/config"
	"hubd/internal/hub/mask"
)

// Status is how a probe went.
type Status string

// The statuses. Only Failed makes `hubd doctor` fail.
const (
	OK      Status = "ok"
	Warning Status = "warn"
	Failed  Status = "FAIL"
)

// Finding is the result of one probe.
type Finding struct {
	Status Status `json:"status"`
	What   string `json:"what"`
	Detail string `json:"detail,omitzero"`
	// Fix says what to do, and Where is the config's "file:line". Neither is set when all is well.
	Fix   string `json:"fix,omitzero"`
	Where string `json:"where,omitzero"`
}

func (f Finding) String() string {
	text := fmt.Sprintf("%-4s  %s", f.Status, f.What)
	if f.Detail != "" {
		text += ": " + f.Detail
	}
	if f.Fix != "" {
		text += "\n" + f.Fix
	}
	if f.Where != "" {
		text += " (" + f.Where + ")"
	}
	return strings.ReplaceAll(text, "\n", "\n      ")
}

// Options bound the probes.
type Options struct {
	// Timeout bounds each probe. Ansible's, which fetch a repository and collections, get ten times as long.
	Timeout time.Duration
	Version string
}

type probe func(context.Context) []Finding

type doctor struct {
	Options

	cfg    *config.Config
	masker *mask.Masker
}

// Run probes side by side, and reports the findings in a fixed order as they become known.
func Run(ctx context.Context, cfg *config.Config, opts Options, report func(Finding)) {
	d := &doctor{Options: opts, cfg: cfg, masker: mask.New()}
	for _, token := range cfg.Tokens() {
		// The probe that needs the secret reports why it cannot be read.
		if secret, err := token.Read(); err == nil {
			d.masker.Learn(mask.Secret{Value: secret})
		}
	}
	probes := slices.Concat([]probe{d.rules, d.stateDir, d.store, d.hub, d.secretFiles, d.upstreams}, d.issuers(), d.ops(), d.outputs())
	pending := make([]func() []Finding, len(probes))
	for i, probe := range probes {
		pending[i] = sync.OnceValue(func() []Finding { return probe(ctx) })
		go pending[i]()
	}
	for _, findings := range pending {
		for _, finding := range findings() {
			for _, text := range []*string{&finding.What, &finding.Detail, &finding.Fix, &finding.Where} {
				*text = visible(d.masker.Text(*text))
			}
			report(finding)
		}
	}
}

// result is the finding for an error, or for none. The key leads to the setting in the config.
func (d *doctor) result(what string, err error, fix string, key ...string) Finding {
	if err == nil {
		return Finding{Status: OK, What: what}
	}
	detail := strings.ReplaceAll(strings.TrimSpace(err.Error()), "\r\n", "\n")
	return Finding{Status: Failed, What: what, Detail: detail, Fix: fix, Where: d.cfg.Locate(key...)}
}

// timed makes a probe of one attempt that ends with the timeout.
func (d *doctor) timed(what string, try func(context.Context) error, fix string, key ...string) probe {
	return func(ctx context.Context) []Finding {
		ctx, cancel := d.withTimeout(ctx)
		defer cancel()
		return []Finding{d.result(what, try(ctx), fix, key...)}
	}
}

func (d *doctor) withTimeout(ctx context.Context) (context.Context, context.CancelFunc) {
	return context.WithTimeoutCause(ctx, d.Timeout, fmt.Errorf("no answer came within %s (--timeout)", d.Timeout))
}

func names[V any](m map[string]V) []string { return slices.Sorted(maps.Keys(m)) }

// visible writes control and invisible characters, which may come from any server, as escapes.
func visible(text string) string {
	var out strings.Builder
	for _, r := range text {
		if r == '\n' || unicode.IsPrint(r) {
			out.WriteRune(r)
		} else {
			out.WriteString(strings.Trim(strconv.QuoteRune(r), "'"))
		}
	}
	return out.String()
}
