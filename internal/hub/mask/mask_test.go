package mask_test

import (
	"encoding/base64"
	"fmt"
	"net/url"
	"strings"
	"sync"
	"testing"
	"unicode/utf16"

	"github.com/go-json-experiment/json/jsontext"

	"hubd/internal/hub/mask"
	"hubd/internal/hub/rawjson"
)

// awkward has what JSON, URLs, HTML and shells each escape.
const awkward = `pl"um\ca'ke/é<&>😀 77`

func unicodeEscaped(text string) string {
	var escaped strings.Builder
	for _, unit := range utf16.Encode([]rune(text)) {
		fmt.Fprintf(&escaped, `\u%04x`, unit)
	}
	return escaped.String()
}

func inString(text string) string {
	quoted := rawjson.Quote(text)
	return string(quoted[1 : len(quoted)-1])
}

func TestLearnedSecretIsFoundInEachSpelling(t *testing.T) {
	m := mask.New().With(mask.Secret{Value: awkward, Label: "vault:cake"})
	for _, spelling := range []string{
		awkward, inString(awkward), inString(inString(awkward)), unicodeEscaped(awkward), inString(unicodeEscaped(awkward)),
		url.QueryEscape(awkward), base64.StdEncoding.EncodeToString([]byte(awkward)), strings.ReplaceAll(awkward, "'", `'"'"'`),
	} {
		const want = "before[masked:vault:cake]after"
		text := "before" + spelling + "after"
		if got := m.Text(text); got != want {
			t.Errorf("Text(%s) = %s", text, got)
		}
		if got := m.JSON(rawjson.Quote(text)); string(got) != `"`+want+`"` {
			t.Errorf("JSON(%s) = %s", text, got)
		}
	}
}

func TestText(t *testing.T) {
	m := mask.New().With(
		mask.Secret{Value: "first line\n  second\nthird\n", Label: "note"},
		mask.Secret{Value: "abcdefgh"}, mask.Secret{Value: "efghijkl"},
		mask.Secret{Value: "masked", Label: `a"b]`}, mask.Secret{Value: "4711"}, mask.Secret{Value: "on"},
		mask.Secret{Value: "tangerine", Label: "db_password"},
	)
	for text, want := range map[string]string{
		"x first line\n  second\nthird y":              "x [masked:note]\n  [masked:note]\n[masked:note] y",
		"    first line\r\n      second\r\n\tthird":    "    [masked:note]\r\n      [masked:note]\r\n\t[masked:note]",
		"the first line alone":                         "the first line alone",
		"abcdefghijkl":                                 "[masked]",
		"masked [masked] [masked:token]: x":            "[masked:a_b_] [masked] [masked:token]: x",
		"4711 147110 on":                               "[masked] 147110 on",
		"DB_PASSWORD=tangerine":                        "DB_PASSWORD=[masked:db_password]",
		"DB_PASSWORD=tangerine2":                       "DB_PASSWORD=[masked]",
		"password: [masked:my label] # old":            "password: [masked:my label] # old",
		`{"password": 123456, "token": 123456}`:        `{"password": "[masked]", "token": 123456}`,
		`"{\"password\":123456}"`:                      `"{\"password\":\"[masked]\"}"`,
		"secret://{name}":                              "secret://{name}",
		"PASSWORD=abc rm -rf /srv":                     "PASSWORD=[masked] rm -rf /srv",
		"PGPASSWORD=abc psql app":                      "PGPASSWORD=[masked] psql app",
		`["mysql -p","x"]`:                             `["mysql -p","x"]`,
		`*:*:*:app:a\:b`:                               "*:*:*:app:[masked]",
		"127.0.0.1:5432:5432 fd00:5432:a:b:c:d":        "127.0.0.1:5432:5432 fd00:5432:a:b:c:d",
		"/run/secrets/db_password:hunter2":             "/run/secrets/db_password:[masked]",
		"network_key:" + strings.Repeat("\n - 12", 16): "network_key:" + strings.Repeat("\n - [masked]", 16),
		`{"password":"cut off he`:                      `{"password":"[masked]`,
	} {
		if got := m.Text(text); got != want {
			t.Errorf("Text(%q)\n got %q\nwant %q", text, got, want)
		}
	}
}

func TestJSON(t *testing.T) {
	m := mask.New().With(mask.Secret{Value: "90210555"})
	for _, template := range []string{
		`{ "a" : 12345678901234567890123, "password" : "«x\"y»", "z":[ ] }`,
		`{"user":{"apiKey":"«‹hex 32›»","id":"‹hex 32›"}}`,
		`{"Authorization":["Bearer «‹alnum 20›»","Basic «‹alnum 20›»"]}`,
		`{"env":[{"name":"DB_PASSWORD","value":"«plain»"},{"name":"TZ","value":"UTC"}]}`,
		`{"password":{"value":"«plain»","source":"vault"}}`,
		`{"secureJsonData":{"x":"y"},"secrets":{"stripe":"«‹alnum 30›»","id":"‹alnum 30›"}}`,
		`{"cmd":["app","--password","«plain»","--user","ada"]}`,
		`{"` + unicodeEscaped("password") + `":"«plain»"}`,
		`["«` + unicodeEscaped("ghp_") + `‹alnum 36›»"]`,
		`["https:\/\/ada:«‹alnum 9›»@example.org\/"]`,
		`["-----BEGIN ‹key EC›-----","«‹base64 64›»","«‹base64 23›=»","-----END ‹key EC›-----"]`,
		`[{"line":"-----END ‹key EC›-----"},{"line":"«‹base64 64›»","id":"‹hex 32›"}]`,
		`{"data":"«AKIA‹upper 16›»"}`,
		`{"type":"image","data":"iVBORw0KGgoA‹base64 99›/AKIA‹upper 16›/90210555‹base64 99›"}`,
		`{"properties":{"password":{"type":"string","format":"password","description":"Your password"}},"required":["password"]}`,
		`{"password":true,"token":1234,"secret":null,"password_length":1024,"n":1902105551}`,
		`{"nextPageToken":"‹alnum 40›","progressToken":"‹alnum 9›","nextCursor":"eyJ‹url 20›.eyJ‹url 20›.‹url 20›"}`,
	} {
		s := parseSample(template, 1)
		if got := m.JSON([]byte(s.text)); string(got) != s.want {
			t.Errorf("JSON(%s)\n got %s\nwant %s", s.text, got, s.want)
		}
	}
}

func TestJSONThatChangesShape(t *testing.T) {
	m := mask.New().With(mask.Secret{Value: "90210555"})
	encode := func(text string) string { return base64.StdEncoding.EncodeToString([]byte(text)) }
	for text, want := range map[string]string{
		`{"password":4711,"n":90210555}`:                     `{"password":"[masked]","n":"[masked]"}`,
		expand(`{"ghp_‹alnum 36›":1,"ghp_‹alnum 36›":2}`, 1): `{"[masked]":1,"[masked:2]":2}`,
		`{"blob":"` + encode("A=1\nDB_PASS=plain\n") + `"}`:  `{"blob":"` + encode("A=1\nDB_PASS=[masked]\n") + `"}`,
	} {
		if got := m.JSON([]byte(text)); string(got) != want {
			t.Errorf("JSON(%s)\n got %s\nwant %s", text, got, want)
		}
	}
}

func TestKeyCutAnywhereIsMasked(t *testing.T) {
	key := parseSample("-----BEGIN ‹key RSA›-----\n"+strings.Repeat("«‹base64 64›»\n", 3)+"«‹base64 18›==»\n-----END ‹key RSA›-----\n", 1)
	for cut := range len(key.text) {
		parts := []string{key.text[:cut]}
		if cut < strings.Index(key.text, "END") {
			parts = append(parts, key.text[cut:])
		}
		for _, part := range parts {
			if got := mask.New().Text(part); key.leaks(got) {
				t.Fatalf("cut at %d:\n%s", cut, got)
			}
		}
	}
}

func TestCleanValueIsReturnedWithoutAllocation(t *testing.T) {
	m := hubMasker()
	value := jsontext.Value(`{"query":"token count","pageToken":"abc","note":"one\ntwo"}`)
	if got := m.JSON(value); &got[0] != &value[0] {
		t.Error("the value was copied")
	}
	// The race detector empties pools now and then, but not for most runs.
	if allocations := testing.AllocsPerRun(1000, func() { m.JSON(value) }); allocations > 1 {
		t.Errorf("%v allocations", allocations)
	}
}

func TestLearnWhileMasking(t *testing.T) {
	m := mask.New()
	wider := m.With(mask.Secret{Value: "only-in-wider"})
	var group sync.WaitGroup
	for i := range 50 {
		group.Go(func() {
			secret := expand("‹alnum 20›", uint64(i))
			m.Learn(mask.Secret{Value: secret})
			if got := m.Text(secret); got != mask.Marker {
				t.Errorf("a learned secret came out as %s", got)
			}
		})
	}
	group.Wait()
	if m.Text("only-in-wider") == mask.Marker || wider.Text("only-in-wider") != mask.Marker {
		t.Error("With must change only the masker that it returns")
	}
}

func TestSecretName(t *testing.T) {
	for want, names := range map[bool]string{
		true: `PASSWORD PGPASSWORD db_pass MYSQL_PWD apiKey X-Api-Key APIKEY AWS_SECRET_ACCESS_KEY client.secret GITHUB_TOKEN
			Authorization Cookie SECRET_KEY_BASE STRIPE_KEY GITHUB_PAT TOKEN_GITEA password2 vault_wifi_psk credentials clientSecretValue`,
		false: `PATH PWD OLDPWD key KEYBOARD PUBLIC_KEY PASSWORD_FILE token_url max_tokens nextPageToken progressToken author
			bypass proxy_pass update_password secretName TZ SSH_AUTH_SOCK cache_key TOKEN_REFRESH_INTERVAL`,
	} {
		for name := range strings.FieldsSeq(names) {
			if mask.SecretName(name) != want {
				t.Errorf("SecretName(%q) = %t", name, !want)
			}
		}
	}
}

func TestFindMarker(t *testing.T) {
	for value, want := range map[string]string{
		`{"a":1,"files":[{"x":"y"},{"a/b":"KEY=[masked]"}]}`: "/files/1/a~1b",
		`{"text":"\u005bmasked:vault_db]"}`:                  "/text",
		`{"[masked:2]":1}`:                                   "/[masked:2]",
		`{"content":"QT1bbWFza2VkXQo="}`:                     "/content",
		`{"text":"x[masked_rows] and [masked"}`:              "",
	} {
		if got, found := mask.FindMarker([]byte(value)); got != want || found != (want != "") {
			t.Errorf("FindMarker(%s) = %q, %t", value, got, found)
		}
	}
}
