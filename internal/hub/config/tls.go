package config

import (
	"crypto/tls"
	"crypto/x509"
	"fmt"
)

// ClientTLS returns the TLS settings of a client that trusts the system's authorities
// and, unless caFile is empty, those in that PEM file.
func ClientTLS(caFile string) (*tls.Config, error) {
	settings := &tls.Config{MinVersion: tls.VersionTLS12}
	if caFile == "" {
		return settings, nil
	}
	pem, err := ReadText(caFile)
	if err != nil {
		return nil, fmt.Errorf("read ca_file: %w", err)
	}
	if settings.RootCAs, err = x509.SystemCertPool(); err != nil {
		return nil, fmt.Errorf("read the system's certificate authorities: %w", err)
	}
	if !settings.RootCAs.AppendCertsFromPEM([]byte(pem)) {
		return nil, fmt.Errorf("ca_file %s holds no certificate: it must be PEM, starting with -----BEGIN CERTIFICATE-----", caFile)
	}
	return settings, nil
}
