package hub

import (
	"testing"

	"hubd/internal/hub/mask"
	"hubd/internal/hub/rawjson"
)

func TestMaskReplySparesOnlyAStateThatMustComeBack(t *testing.T) {
	const secret = "h7Gk" + "2pQ9xw"
	h := &Hub{Options: Options{Masker: mask.New()}}
	for result, want := range map[string]string{
		`{"content":[],"password":"` + secret + `"}`:                            `{"content":[],"password":"[masked]"}`,
		`{"requestState":"password=` + secret + `"}`:                            `{"requestState":"password=[masked]"}`,
		`{"resultType":"input_required","requestState":"token=` + secret + `"}`: `{"resultType":"input_required","requestState":"token=` + secret + `"}`,
	} {
		parsed, _ := rawjson.Parse([]byte(result))
		if got := h.maskReply(Reply{Result: parsed}).Result.JSON(); string(got) != want {
			t.Errorf("%s becomes %s", result, got)
		}
	}
}
