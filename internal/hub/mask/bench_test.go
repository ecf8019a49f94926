package mask_test

import (
	"fmt"
	"strings"
	"testing"

	"hubd/internal/hub/mask"
	"hubd/internal/hub/rawjson"
)

// fill repeats a template, with fresh random parts, up to a size.
func fill(template string, size int) string {
	var text strings.Builder
	for seed := uint64(0); text.Len() < size; seed++ {
		text.WriteString(expand(template, seed))
	}
	return text.String()
}

func content(text string) []byte {
	return fmt.Appendf(nil, `[{"type":"text","text":%s}]`, rawjson.Quote(text))
}

func hubMasker() *mask.Masker {
	m := mask.New()
	for seed := range uint64(20) {
		m.Learn(mask.Secret{Value: expand("‹url 40›", 1000000+seed)})
	}
	return m
}

func BenchmarkJSON(b *testing.B) {
	const logLine = "2027-01-02T10:‹digit 2›:07.‹digit 6›Z level=info caller=server.go:212 msg=\"request completed\" method=GET path=/api/items/‹digit 5› status=200 trace=‹hex 16› took=‹digit 2›ms\n"
	payloads := []struct {
		name string
		make func(size int) []byte
	}{
		{"log", func(size int) []byte { return content(fill(logLine, size)) }},
		{"log with a secret", func(size int) []byte { return content(fill(logLine, size) + "password=" + expand("‹alnum 12›", 0)) }},
		{"JSON log", func(size int) []byte {
			return content(fill(`{"time":"2027-01-02T10:00:07Z","level":"info","msg":"said \"hello\"","id":"‹hex 16›","status":200}`+"\n", size))
		}},
		{"non-ASCII", func(size int) []byte {
			return content(fill("Überprüfung ‹digit 3› 完了しました, всё в порядке\n", size))
		}},
		{"near-secrets", func(size int) []byte {
			return content(fill("token count: ‹digit 2› password_file=/run/x api_key=${KEY} sk-learn https://a:80/b eyJ‹url 9› secret: true\n", size))
		}},
		{"secrets", func(size int) []byte { return content(fill("API_KEY=‹alnum 24›\n", size)) }},
		{"image", func(size int) []byte {
			return fmt.Appendf(nil, `[{"type":"image","data":"iVBORw0KGgoA%s"}]`, fill("‹base64 1024›", size))
		}},
		{"small items", func(size int) []byte {
			return []byte("[" + fill(`{"type":"text","text":"item ‹digit 6› is ready"},`, size) + "0]")
		}},
	}
	m := hubMasker()
	for _, payload := range payloads {
		for _, size := range []int{64 << 10, 1 << 20} {
			b.Run(fmt.Sprintf("%s/%dKiB", payload.name, size>>10), func(b *testing.B) {
				value := payload.make(size)
				b.SetBytes(int64(len(value)))
				b.ReportAllocs()
				for b.Loop() {
					m.JSON(value)
				}
			})
		}
	}
}

func BenchmarkSmallJSON(b *testing.B) {
	m := hubMasker()
	for name, value := range map[string]string{
		"clean":   `{"name":"jellyfin","host":"media-1","tail":200}`,
		"suspect": `{"query":"token count","pageToken":"abc","note":"one\ntwo"}`,
	} {
		b.Run(name, func(b *testing.B) {
			value := []byte(value)
			b.ReportAllocs()
			for b.Loop() {
				m.JSON(value)
			}
		})
	}
}

// BenchmarkRepeated shows the time a byte on text that makes a detector start over and over.
// It must be about the same at both sizes.
func BenchmarkRepeated(b *testing.B) {
	m := hubMasker()
	for _, unit := range []string{
		"token", "token=$", "token: the ", `token:"`, `"token=$A `, "token='{{", "token: |\n", "secret:[\"", "-eyJ", "eyJaaaaaaaaaaaa.", "-sk-a", "://", "://a:",
		"@tcp(", "curl -u ", "mysql", "bearer ", "1:AA", `\`, `\u005c`, "[masked:", "cookie:a=;", "cookie: a; ", "pwd=(", "token: a\n", "--token ", "<token>", "${token:-",
		expand("-----BEGIN ‹key EC›-----", 0), expand("-----END ‹key EC›-----\n", 0), expand("‹key EC›-", 0), "Private-Lines: ", "AKIA",
		" a:5432:b:c:", ":*:", "token:/", "- --token\n", "token:\n- 1\n", "A_PASS=a ", "api key: ", "$1$",
	} {
		for _, size := range []int{32 << 10, 512 << 10} {
			b.Run(fmt.Sprintf("%q/%dKiB", unit, size>>10), func(b *testing.B) {
				text := strings.Repeat(unit, size/len(unit))
				b.SetBytes(int64(len(text)))
				for b.Loop() {
					m.Text(text)
				}
			})
		}
	}
}
