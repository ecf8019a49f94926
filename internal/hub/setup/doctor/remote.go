package doctor

import (
	"context"
	"fmt"
	"os"
	"slices"
	"strconv"
	"sync"

	"hubd/internal/hub/catalog"
	"hubd/internal/hub/config"
	"hubd/internal/hub/gateway/oidc"
	"hubd/internal/hub/notify"
	"hubd/internal/hub/source"
	"hubd/internal/hub/telemetry"
	"hubd/internal/hub/upstream"
	"hubd/internal/ops/ansible"
	"hubd/internal/ops/containers"
)

// upstreams connects to each, and then builds the catalogue that the hub would, for its warnings.
func (d *doctor) upstreams(ctx context.Context) []Finding {
	ctx, cancel := d.withTimeout(ctx)
	defer cancel()
	offers, errs := make([]*catalog.Offer, len(d.cfg.Upstreams)), make([]error, len(d.cfg.Upstreams))
	var probing sync.WaitGroup
	for i, name := range names(d.cfg.Upstreams) {
		settings := d.cfg.Upstreams[name]
		offers[i] = &catalog.Offer{Name: name, Naming: settings.Naming, Upstream: settings}
		probing.Go(func() {
			if offers[i].Catalog, errs[i] = upstream.Probe(ctx, name, settings, upstream.Options{Masker: d.masker, Version: d.Version}); errs[i] != nil {
				offers[i].Catalog = &source.Catalog{}
			}
		})
	}
	probing.Wait()

	built := catalog.Build(d.cfg, offers)
	var findings []Finding
	for i, offer := range offers {
		finding := d.result("upstream "+offer.Name, errs[i], upstreamFix(offer.Upstream), "upstreams", offer.Name)
		if errs[i] == nil {
			describeTools(&finding, offer, built.Tools(offer.Name))
		}
		findings = append(findings, finding)
	}
	for _, warning := range built.Warnings {
		findings = append(findings, Finding{Status: Warning, What: warning})
	}
	return findings
}

func upstreamFix(settings *config.Upstream) string {
	if settings.URL == "" {
		return "Check that the command is installed and on hubd's PATH, and name each variable that it needs in env."
	}
	return "Check that the server runs, that url is its MCP endpoint (often /mcp), and the token. A private certificate needs ca_file."
}

func describeTools(finding *Finding, offer *catalog.Offer, tools []*catalog.Tool) {
	reads := len(slices.DeleteFunc(slices.Clone(tools), func(tool *catalog.Tool) bool { return tool.Write }))
	finding.Detail = fmt.Sprintf("%d to read, %d to write (%s, MCP %s)", reads, len(tools)-reads, offer.Catalog.Transport, offer.Catalog.Protocol)
	if reads == 0 && len(tools) > 0 && offer.Upstream.ReadTools == nil {
		finding.Status, finding.Fix = Warning, "It marks no tool as read-only, so every call waits for approval. Name its reads in read_tools, or give [] if it has none."
	}
}

func (d *doctor) issuers() []probe {
	var probes []probe
	for _, name := range names(d.cfg.Routes) {
		if settings := d.cfg.Routes[name].OIDC; settings != nil {
			probes = append(probes, d.timed("OIDC issuer of routes."+name, func(context.Context) error { return oidc.Probe(settings) },
				"issuer must be exactly the one in the provider's /.well-known/openid-configuration. A private certificate needs ca_file.",
				"routes", name, "oidc"))
		}
	}
	return probes
}

func (d *doctor) ops() []probe {
	ops := d.cfg.Ops
	if ops == nil {
		return nil
	}
	var probes []probe
	for _, name := range names(ops.Hosts) {
		probes = append(probes, d.timed("host "+name, func(ctx context.Context) error { return containers.Probe(ctx, name, ops.Hosts[name]) },
			"Check that it runs, and that this machine reaches it.", "ops", "hosts", name))
	}
	if ops.Ansible != nil {
		probes = append(probes, d.ansible)
	}
	return probes
}

func (d *doctor) ansible(ctx context.Context) []Finding {
	scratch, err := os.MkdirTemp("", "hubd-doctor")
	if err != nil {
		return []Finding{d.result("Ansible", err, "Set TMPDIR to a folder that this user can write.", "ops", "ansible")}
	}
	defer os.RemoveAll(scratch)
	ctx, cancel := context.WithTimeout(ctx, 10*d.Timeout)
	defer cancel()
	var findings []Finding
	for _, result := range ansible.Probe(ctx, d.cfg.Ops.Ansible, scratch) {
		findings = append(findings, d.result(result.What, result.Err, result.Fix, "ops", "ansible"))
	}
	return findings
}

func (d *doctor) outputs() []probe {
	var probes []probe
	if telemetry.Enabled(d.cfg.Tracing) {
		probes = append(probes, d.timed("trace collector", func(ctx context.Context) error { return telemetry.Probe(ctx, d.cfg.Tracing) },
			"Check that the endpoint takes OTLP over HTTP (often on port 4318), and the credentials in its headers.", "tracing"))
	}
	for i, target := range d.cfg.Notify {
		probes = append(probes, d.timed("notifications to "+notify.Name(target), func(ctx context.Context) error { return notify.Probe(ctx, target) },
			"Check the address and the token. `hubtui notify-test` then sends a message.", "notify", strconv.Itoa(i)))
	}
	return probes
}
