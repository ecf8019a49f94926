package mask

import "strings"

// tokenFormat is a kind of token that its issuer marks with a prefix.
type tokenFormat struct {
	prefix   string
	alphabet class
	// min is the least length after the prefix; with exact, the only one.
	min   int
	exact bool
	// common marks a prefix that also starts or ends ordinary words.
	common bool
	// window overrides the prefix's first three bytes as its trigger.
	window string
	// keepPrefix is for URLs whose path is the secret.
	keepPrefix bool
}

var tokenFormats = []tokenFormat{
	// GitHub, GitLab
	{prefix: "ghp_", alphabet: alnum, min: 30}, {prefix: "gho_", alphabet: alnum, min: 30},
	{prefix: "ghu_", alphabet: alnum, min: 30}, {prefix: "ghs_", alphabet: alnum, min: 30},
	{prefix: "ghr_", alphabet: alnum, min: 30}, {prefix: "github_pat_", alphabet: identifier, min: 30, window: "ub_"},
	{prefix: "glpat-", alphabet: nameChar, min: 20}, {prefix: "glrt-", alphabet: nameChar, min: 20},
	{prefix: "gldt-", alphabet: nameChar, min: 20}, {prefix: "glptt-", alphabet: nameChar, min: 20},
	// The hub's own keys come after github_pat_, which has their prefix inside it.
	{prefix: "hub_", alphabet: base64URL, min: 43, window: "ub_"},
	// Grafana, Portainer, n8n, ntfy, Tailscale, Vault, Docker Hub, age, 1Password, Doppler, Plex
	{prefix: "glsa_", alphabet: identifier, min: 32}, {prefix: "glc_", alphabet: base64Std, min: 32},
	{prefix: "eyJrIjoi", alphabet: base64Std, min: 40}, {prefix: "ptr_", alphabet: base64Std, min: 40},
	{prefix: "n8n_api_", alphabet: alnum, min: 32, window: "n_a"}, {prefix: "tk_", alphabet: alnum, min: 29, exact: true, common: true},
	{prefix: "tskey-", alphabet: base64URL, min: 20}, {prefix: "hvs.", alphabet: base64URL, min: 24},
	{prefix: "hvb.", alphabet: base64URL, min: 24}, {prefix: "dckr_pat_", alphabet: base64URL, min: 24},
	{prefix: "AGE-SECRET-KEY-1", alphabet: alnum, min: 50, window: "Y-1"}, {prefix: "ops_eyJ", alphabet: base64Std | base64URL, min: 40, window: "eyJ"},
	{prefix: "dp.st.", alphabet: nameChar, min: 40}, {prefix: "dp.pt.", alphabet: nameChar, min: 40},
	{prefix: "claim-", alphabet: base64URL, min: 20, exact: true, common: true, window: "im-"},
	{prefix: "eyJhdXRocyI6", alphabet: base64Std, min: 20}, // {"auths": starts a Docker config
	// Clouds
	{prefix: "AKIA", alphabet: upper | digit, min: 16, exact: true}, {prefix: "ASIA", alphabet: upper | digit, min: 16, exact: true, common: true},
	{prefix: "AIza", alphabet: base64URL, min: 35, exact: true}, {prefix: "ya29.", alphabet: nameChar, min: 30},
	{prefix: "GOCSPX-", alphabet: base64URL, min: 24, window: "SPX"}, {prefix: "dop_v1_", alphabet: hex, min: 64},
	// Models; sk- covers OpenAI, Anthropic, OpenRouter and Langfuse
	{prefix: "sk-", alphabet: base64URL, min: 20, common: true}, {prefix: "hf_", alphabet: alnum, min: 30, common: true},
	{prefix: "gsk_", alphabet: alnum, min: 40}, {prefix: "xai-", alphabet: alnum, min: 60},
	// Payments, mail, chat
	{prefix: "sk_live_", alphabet: alnum, min: 16}, {prefix: "sk_test_", alphabet: alnum, min: 16},
	{prefix: "rk_live_", alphabet: alnum, min: 16, window: "k_l"}, {prefix: "whsec_", alphabet: base64Std, min: 24},
	{prefix: "shpat_", alphabet: hex, min: 32}, {prefix: "SG.", alphabet: nameChar, min: 60, common: true},
	{prefix: "xoxb-", alphabet: base64URL, min: 16}, {prefix: "xoxp-", alphabet: base64URL, min: 16},
	{prefix: "xoxa-", alphabet: base64URL, min: 16}, {prefix: "xoxs-", alphabet: base64URL, min: 16},
	{prefix: "xapp-", alphabet: base64URL, min: 30},
	{prefix: "hooks.slack.com/services/", alphabet: base64Std, min: 30, window: "k.c", keepPrefix: true},
	{prefix: "discord.com/api/webhooks/", alphabet: base64Std | base64URL, min: 60, window: "i/w", keepPrefix: true},
	// Password hashes, which can be cracked offline
	{prefix: "$2a$", alphabet: hashChar, min: 50}, {prefix: "$2b$", alphabet: hashChar, min: 50}, {prefix: "$2y$", alphabet: hashChar, min: 50},
	{prefix: "$argon2", alphabet: hashChar, min: 50}, {prefix: "$apr1$", alphabet: hashChar, min: 28},
	{prefix: "$6$", alphabet: hashChar, min: 86}, {prefix: "$y$", alphabet: hashChar, min: 50},
	{prefix: "$1$", alphabet: hashChar, min: 26}, {prefix: "$5$", alphabet: hashChar, min: 46}, {prefix: "$7$", alphabet: hashChar, min: 50},
	{prefix: "{SHA}", alphabet: base64Std, min: 28, window: "HA}"}, {prefix: "{SSHA}", alphabet: base64Std, min: 32, window: "HA}"},
	{prefix: "$pbkdf2", alphabet: hashChar | dash, min: 50},
	// Packages, trackers
	{prefix: "npm_", alphabet: alnum, min: 36}, {prefix: "pypi-AgE", alphabet: base64URL, min: 50},
	{prefix: "lin_api_", alphabet: alnum, min: 40, window: "n_a"}, {prefix: "ntn_", alphabet: alnum, min: 40},
	{prefix: "ATATT3", alphabet: base64Std | base64URL, min: 60, window: "TT3"}, {prefix: "sntrys_", alphabet: base64Std | base64URL, min: 40},
}

func (s *scan) token(format *tokenFormat, start int) {
	text := s.text
	body := start + len(format.prefix)
	if body < s.tokenEnd || format.common && !startsWord(text, start) {
		return
	}
	if format.exact {
		text = text[:min(len(text), body+format.min+1)]
	}
	end := skipBack(text, skip(text, body, format.alphabet), dot)
	if length := end - body; length < format.min || format.exact && length > format.min {
		return
	}
	s.tokenEnd = end
	if isCompound(text[body:end]) {
		return
	}
	if format.keepPrefix {
		start = body
	}
	s.mark(start, end)
}

// startsWord also sees a word start after a percent escape or a colour code.
func startsWord(text string, at int) bool {
	before := byteAt(text, at-1)
	return !is(before, alnum) || byteAt(text, at-3) == '%' || before == 'm' && is(byteAt(text, at-2), digit)
}

// isCompound recognises a name made of short words, such as a metric's or a container's.
func isCompound(body string) bool {
	const longestWord = 15
	for start := 0; start < len(body); {
		end := skip(body, start, alnum)
		if end-start > longestWord {
			return false
		}
		start = end + 1
	}
	return !has(body, upper) && !looksRandom(body) && !isUUID(body[max(0, len(body)-36):])
}

// jwt marks a signed or encrypted token: three or more parts, of which the first is a JSON object.
func (s *scan) jwt(start int) {
	const minHeader, minRest = 10, 16
	if start < s.jwtEnd || s.decodes && strings.HasSuffix(s.text[:start], `\"`) {
		return
	}
	header := skip(s.text, start, base64URL)
	s.jwtEnd = header
	if header-start < minHeader || byteAt(s.text, header) != '.' {
		return
	}
	s.jwtEnd = skip(s.text, header, nameChar)
	end := skipBack(s.text, s.jwtEnd, dot)
	if rest := s.text[header+1 : max(header+1, end)]; len(rest) >= minRest && (strings.HasPrefix(rest, "ey") || strings.Contains(rest, ".")) {
		s.mark(start, end)
	}
}

// telegramToken marks a bot's token, which is its number, a colon and 35 characters.
func (s *scan) telegramToken(colon int) {
	const minNumber, minSecret = 6, 33
	start, end := skipBack(s.text, colon, digit), skip(s.text, colon+1, base64URL)
	if colon-start >= minNumber && end-colon > minSecret {
		s.mark(start, end)
	}
}

// bearer marks the word after "Bearer", if it is no word of a sentence.
func (s *scan) bearer(start int) {
	const minLength = 8
	if start < s.bearerEnd {
		return
	}
	s.bearerEnd = skip(s.text, start, nameChar|base64Sign)
	end := skipBack(s.text, s.bearerEnd, dot)
	if end-start < minLength {
		return
	}
	word := s.text[start:end]
	if looksRandom(word) || has(word, digit) && has(word, letter) && !strings.Contains(strings.TrimRight(word, "="), "=") {
		s.mark(start, end)
	}
}
