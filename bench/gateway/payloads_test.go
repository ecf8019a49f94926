package gateway_test

import (
	"encoding/base64"
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"
	"strings"
	"sync"

	"hubd/internal/hub/rawjson"
)

const (
	toolCount = 200
	// lastWords end every result, so that a reply can be checked for having arrived whole.
	lastWords = "the-end-of-the-result"
)

func textItem(text string) string {
	return `{"type":"text","text":` + string(rawjson.Quote(text)) + `}`
}

func repeatTo(size int, next func(i int) string) string {
	var text strings.Builder
	for i := 0; text.Len() < size; i++ {
		text.WriteString(next(i))
	}
	return text.String()
}

// payloads are the tools' contents, by name.
var payloads = sync.OnceValue(func() map[string]string {
	random := rand.New(rand.NewPCG(1, 2))
	logLine := func(i int) string {
		return fmt.Sprintf("2027-01-02T10:%02d:%02d.%03dZ level=%s msg=\"request served\" method=GET path=/api/v1/items/%d status=200 duration=%dms trace=%016x\n",
			i/60%60, i%60, random.IntN(1000), []string{"info", "info", "warn"}[i%3], random.IntN(99999), random.IntN(900), random.Uint64())
	}
	kinds := map[string]func(size int) string{
		"log": func(size int) string { return textItem(repeatTo(size, logLine)) + "," },
		"items": func(size int) string {
			return repeatTo(size, func(i int) string { return textItem(fmt.Sprintf("sensor.room_%d is %d", i, random.IntN(40))) + "," })
		},
		"unicode": func(size int) string {
			return textItem(repeatTo(size, func(i int) string {
				return fmt.Sprintf("%d: Überprüfung läuft — 設定を更新しました, температура %d° 🌡\n", i, i%40)
			})) + ","
		},
		"image": func(size int) string {
			pixels := make([]byte, size*3/4)
			_, _ = rand.NewChaCha8([32]byte{}).Read(pixels)
			return `{"type":"image","mimeType":"image/png","data":"` + base64.StdEncoding.EncodeToString(pixels) + `"},`
		},
		"nearsecrets": func(size int) string {
			return textItem(repeatTo(size, func(i int) string {
				return fmt.Sprintf("token count: %d, password policy updated, api_key_id=%d secret_name=db-%d sk-learn https://git.example.org:8443/a@%d\n", i, i, i, i)
			})) + ","
		},
		"json": func(size int) string {
			return textItem("["+repeatTo(size, func(i int) string {
				return fmt.Sprintf(`{"id":%d,"key":"panel-%d","title":"Disk \"use\"","tags":["a","b"],"url":"/d/%x"},`, i, i, random.Uint32())
			})+"{}]") + ","
		},
	}
	all := map[string]string{"small": "", "write": ""}
	for _, kind := range slices.Sorted(maps.Keys(kinds)) {
		all[kind+"_64k"], all[kind+"_640k"] = kinds[kind](64<<10), kinds[kind](640<<10)
	}
	all["log_1m"] = kinds["log"](1 << 20)
	for name, items := range all {
		all[name] = "[" + items + textItem(lastWords) + "]"
	}
	return all
})

// toolList pads the payloads' tools to toolCount, each with a definition of a common size.
func toolList() string {
	names := slices.Sorted(maps.Keys(payloads()))
	for i := len(names); i < toolCount; i++ {
		names = append(names, fmt.Sprintf("tool_%03d", i))
	}
	tools := make([]string, len(names))
	for i, name := range names {
		tools[i] = fmt.Sprintf(`{"name":%q,"description":"Looks up the dashboards and panels that match a query, and returns their titles and folders.",`+
			`"inputSchema":{"type":"object","properties":{"query":{"type":"string","description":"What to look for"},`+
			`"limit":{"type":"integer","description":"How many results to return"}}},"annotations":{"readOnlyHint":%v}}`, name, name != "write")
	}
	return "[" + strings.Join(tools, ",") + "]"
}
