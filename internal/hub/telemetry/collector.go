package telemetry

import (
	"cmp"
	"context"
	"encoding/base64"
	"errors"
	"fmt"
	"maps"
	"net/http"
	"net/url"
	"os"
	"strings"

	"go.opentelemetry.io/otel/exporters/otlp/otlptrace/otlptracehttp"

	"hubd/internal/hub/config"
	"hubd/internal/hub/mask"
)

const (
	tracesPath   = "/v1/traces"
	langfusePath = "/api/public/otel"
)

// collector is where spans go. The exporter library reads the other OTEL_EXPORTER_OTLP_* variables itself.
type collector struct {
	url    *url.URL
	masker *mask.Masker
	// fixed are the headers that do not come from the config.
	fixed      map[string]string
	configured map[string]config.Value
}

// Enabled reports whether the config or the environment names a collector.
func Enabled(cfg config.Tracing) bool { return endpoint(cfg) != "" }

func endpoint(cfg config.Tracing) string {
	if strings.EqualFold(os.Getenv("OTEL_SDK_DISABLED"), "true") || os.Getenv("OTEL_TRACES_EXPORTER") == "none" {
		return ""
	}
	if exact := os.Getenv("OTEL_EXPORTER_OTLP_TRACES_ENDPOINT"); exact != "" && cfg.Endpoint == "" {
		return exact
	}
	base := cmp.Or(cfg.Endpoint, os.Getenv("OTEL_EXPORTER_OTLP_ENDPOINT"))
	if base == "" {
		return ""
	}
	return strings.TrimSuffix(strings.TrimRight(base, "/"), tracesPath) + tracesPath
}

func variable(suffix string) string {
	return cmp.Or(os.Getenv("OTEL_EXPORTER_OTLP_TRACES_"+suffix), os.Getenv("OTEL_EXPORTER_OTLP_"+suffix))
}

// findCollector returns nil when tracing is off.
func findCollector(cfg config.Tracing, masker *mask.Masker) (*collector, error) {
	if !Enabled(cfg) {
		return nil, nil
	}
	address, err := url.Parse(endpoint(cfg))
	if err != nil || address.Host == "" || address.Scheme != "http" && address.Scheme != "https" {
		return nil, errors.New("the OTLP endpoint is no http or https URL: write it as http://collector:4318")
	}
	if variable("PROTOCOL") == "grpc" {
		return nil, errors.New("OTEL_EXPORTER_OTLP_PROTOCOL is grpc, and hubd exports over HTTP: set http/protobuf, with the collector's HTTP port (4318)")
	}
	c := &collector{url: address, masker: masker, fixed: map[string]string{}, configured: cfg.Headers}
	if strings.Contains(address.Path, langfusePath) {
		// Without this, Langfuse can take ten minutes to show a trace.
		c.fixed["X-Langfuse-Ingestion-Version"] = "4"
	}
	for pair := range strings.SplitSeq(variable("HEADERS"), ",") {
		name, encoded, found := strings.Cut(pair, "=")
		value, err := url.PathUnescape(strings.TrimSpace(encoded))
		if found && err == nil {
			c.fixed[http.CanonicalHeaderKey(strings.TrimSpace(name))] = value
		} else if strings.TrimSpace(pair) != "" {
			return nil, errors.New("OTEL_EXPORTER_OTLP_HEADERS cannot be read: write name=value,name=value, with each value percent-encoded")
		}
	}
	_, err = c.headers()
	return c, err
}

// headers reads the secrets as they are now, and has them masked from then on.
func (c *collector) headers() (map[string]string, error) {
	headers := maps.Clone(c.fixed)
	for name, value := range c.fixed {
		if mask.SecretName(name) {
			c.learn(value)
		}
	}
	for name, source := range c.configured {
		value, err := source.Read()
		if err != nil {
			return nil, fmt.Errorf("tracing.headers.%s: %w", name, err)
		}
		if source.IsSet() {
			c.learn(value)
		}
		headers[http.CanonicalHeaderKey(name)] = value
	}
	return headers, nil
}

// learn takes a header's credentials without their scheme, and the password inside Basic ones.
func (c *collector) learn(value string) {
	credentials := value[strings.LastIndexByte(value, ' ')+1:]
	c.masker.Learn(mask.Secret{Value: credentials})
	if login, err := base64.StdEncoding.DecodeString(credentials); err == nil && strings.HasPrefix(value, "Basic ") {
		_, password, _ := strings.Cut(string(login), ":")
		c.masker.Learn(mask.Secret{Value: password})
	}
}

func (c *collector) options(headers map[string]string, retry otlptracehttp.RetryConfig) []otlptracehttp.Option {
	const maxAnswer = 64 << 10
	return []otlptracehttp.Option{
		otlptracehttp.WithEndpointURL(c.url.String()), otlptracehttp.WithHeaders(headers),
		otlptracehttp.WithRetry(retry), otlptracehttp.WithMaxResponseSize(maxAnswer),
	}
}

// Probe sends the collector an export of no spans. It succeeds when tracing is off.
func Probe(ctx context.Context, cfg config.Tracing) error {
	masker := mask.New()
	c, err := findCollector(cfg, masker)
	if c == nil || err != nil {
		return err
	}
	headers, err := c.headers()
	if err != nil {
		return err
	}
	client := otlptracehttp.NewClient(c.options(headers, otlptracehttp.RetryConfig{})...)
	if err = client.Start(ctx); err == nil {
		err = client.UploadTraces(ctx, nil)
	}
	if err != nil {
		return errors.New(describe(masker, err))
	}
	return nil
}
