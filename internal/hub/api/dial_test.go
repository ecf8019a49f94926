package api_test

import (
	"strings"
	"testing"

	"hubd/internal/hub/api"
)

// NewClient does not connect, so none of these addresses is contacted.
func TestAddresses(t *testing.T) {
	for address, want := range map[string]string{
		"unix:///tmp/hubd.sock":                 "",
		"/tmp/hubd.sock":                        "",
		"ssh://me@localhost:2222/tmp/hubd.sock": "",
		"ssh://[::1]":                           "",
		"https://localhost:4300/":               "",
		"localhost:4300":                        "is not a hub's address",
		"unix://tmp/hubd.sock":                  "three slashes",
		"ssh://-v":                              "not a plain user and host",
		"ssh://-v@localhost":                    "not a plain user and host",
		"ssh://a%20b@localhost":                 "not a plain user and host",
		"ssh://a$b":                             "not a plain user and host",
		"ssh://localhost/a:22":                  "cannot forward",
		"ssh://me:hunter2@localhost":            "holds a password",
		"http://me:hunter2@localhost:port":      "cannot be read",
		"http://localhost?key=hunter2":          "nothing after",
	} {
		_, err := api.NewClient(address, api.Options{})
		if (err == nil) != (want == "") || err != nil && (!strings.Contains(err.Error(), want) || strings.Contains(err.Error(), "hunter2")) {
			t.Errorf("%s gives %v, want %q", address, err, want)
		}
	}
}
