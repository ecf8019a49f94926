package mask

import "strings"

// secrecy is what a name says about its value.
type secrecy uint8

const (
	ordinary secrecy = iota
	// paging names a cursor, which an agent must hand back intact.
	paging
	// doubtful and likely values are masked only if they look random.
	doubtful
	likely
	credential
	// password is a credential that people choose, so it may be a plain word or a number.
	password
	authorization
	cookie
)

// maxName is how much of a name's end is read.
const maxName = 96

// nameStems maps the stems, one of which every secret name has, to their rarest three bytes.
var nameStems = map[string]string{
	"pass": "pas", "pwd": "pwd", "_pw": "_pw", "tpw": "tpw", "dpw": "dpw", "secret": "ecr", "token": "tok",
	"key": "key", "auth": "uth", "cred": "cre", "cookie": "kie", "psk": "psk", "salt": "alt", "pepper": "epp",
	"sig": "sig", "jwt": "jwt", "cursor": "urs", "_pat": "_pa",
}

var (
	// decorations follow a name without changing what it stands for.
	decorations = words(`value val plain plaintext text string str raw b base hex data hash hashed encrypted enc
		old new current prev previous confirm confirmation again prod production dev staging local default`)
	// attributes end the name of something about a secret, as in token_file.
	attributes = words(`file files path dir url uri endpoint host server name names id ids uid uuid ref reference type kind
		count length len size limit max min ttl age lifetime timeout expiry expires expiration at time date policy mode method
		algorithm alg format prefix suffix header field param env var label title description hint prompt message error status
		state source provider store version enabled required set used usage budget scope scopes issuer audience user username
		email fingerprint checksum digest sha arn index pattern regex command cmd domain region rotation total public pub
		interval duration seconds minutes hours days storage backend`)
	// switches start the name of a setting, as in update_password.
	switches = words(`has is use uses require requires update show hide ask allow enable existing forgot change need needs
		no skip generate validate check missing invalid empty include with max min num`)
	pagingWords = words(`page paging pagination next prev previous continuation continue progress cursor sync resume
		resumption idempotency start starting forward backward delta skip scroll change cancellation cancel`)
	textTokens = words(`bos eos pad unk sep cls mask stop first last per unexpected design`)
	secretKeys = words(`api secret private priv access auth encryption encrypt crypto signing master license licence app
		application client ssh preshared shared account admin service session jwt hmac deploy subscription consumer
		unseal recovery webhook tls ssl storage security functions`)
	ordinaryKeys = words(`public pub primary foreign sort partition cache idempotency routing object row group hash
		range unique lookup dedup dedupe issue project map index host site publishable redis lock message record item
		entity resource label tag config translation hot meta shard search query fingerprint trace span s gpg by socket`)
	// passes are the words before "pass" that make it a round or a proxy's setting.
	passes = words(`proxy fastcgi uwsgi grpc scgi first second last single multi two one high low render tests test boarding by all`)
)

// SecretName reports whether the name of a variable, key or header says that its value is secret.
func SecretName(name string) bool {
	return name != "PWD" && name != "OLDPWD" && classify(name) >= likely
}

// classify reads a name from its last word back.
func classify(name string) secrecy {
	name = name[max(0, len(name)-maxName):]
	rest, last := lastWord(name)
	for decorations.has(last) && has(rest, letter) {
		rest, last = lastWord(rest)
	}
	if attributes.has(last) {
		if _, before := lastWord(rest); strings.EqualFold(before, "secret") && strings.EqualFold(last, "id") {
			return doubtful // Vault's and Consul's are credentials, but most others name one
		}
		return ordinary
	}
	if kind := classifyWord(rest, last); kind != ordinary {
		return kind
	}
	for rest != "" {
		if rest, last = lastWord(rest); classifyWord(rest, last) >= credential {
			return likely
		}
	}
	return ordinary
}

// lastWord splits off the last run of letters, or the last hump of a camel-case one.
func lastWord(name string) (rest, word string) {
	end := len(name)
	for end > 0 && !is(name[end-1], letter) {
		end--
	}
	start := skipBack(name, end, lower)
	switch {
	case start == end:
		start = skipBack(name, end, upper)
	case is(byteAt(name, start-1), upper):
		start--
	}
	return name[:start], name[start:end]
}

// nouns are the words that name a secret. One that joins also counts as the end of a longer word.
var nouns = []struct {
	word  string
	kind  secrecy
	joins bool
}{
	{"password", password, true}, {"passwd", password, true}, {"passphrase", password, true}, {"passcode", password, true},
	{"passwort", password, true}, {"pwd", password, true}, {"pass", password, true}, {"pw", password, false},
	{"masterauth", password, false}, {"rootpw", password, false}, {"bindpw", password, false}, {"psk", password, false},
	{"secret", credential, true}, {"token", credential, true}, {"key", credential, true},
	{"credential", likely, true}, {"credentials", likely, true}, {"creds", likely, false}, {"jwt", likely, false}, {"pat", likely, false},
	{"passwords", likely, true}, {"secrets", likely, false}, {"apikeys", likely, false}, {"pepper", likely, false},
	{"tokens", doubtful, false}, {"keys", doubtful, false}, {"auth", doubtful, false}, {"salt", doubtful, false},
	{"authorization", authorization, false}, {"cookie", cookie, false}, {"cursor", paging, false},
}

func classifyWord(rest, word string) secrecy {
	for i := range nouns {
		noun := &nouns[i]
		cut := len(word) - len(noun.word)
		if cut < 0 || cut > 0 && !noun.joins || word[cut]|' ' != noun.word[0] || !strings.EqualFold(word[cut:], noun.word) {
			continue
		}
		before := word[:cut]
		if cut == 0 {
			_, before = lastWord(rest)
		}
		return qualify(noun.word, noun.kind, before, cut > 0)
	}
	return ordinary
}

var passOwners = words(`db my pg sql mysql ssh smtp mail ftp user admin root require master key store auth api web ldap`)

// qualify lets the word before a noun change its meaning.
func qualify(noun string, kind secrecy, before string, joined bool) secrecy {
	switch {
	case noun == "token" && pagingWords.has(before):
		return paging
	case noun == "token" && textTokens.has(before),
		noun == "pass" && (passes.has(before) || joined && !passOwners.has(before)),
		(noun == "keys" || noun == "tokens") && !secretKeys.has(before):
		return ordinary
	case noun == "key" && !secretKeys.has(before):
		if joined || before == "" || ordinaryKeys.has(before) || pagingWords.has(before) {
			return ordinary
		}
		return likely
	case kind >= likely && !joined && switches.has(before):
		return doubtful
	case noun == "keys" || noun == "auth" && before != "":
		return likely
	}
	return kind
}

// querySecrets are the names that are secret only in a URL's query.
var querySecrets = words(`key passkey sig signature x-amz-signature x-goog-signature`)
