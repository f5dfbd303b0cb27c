// Package redact masks secrets in text. Mask first and cut afterwards: half a secret
// is no longer recognised.
package redact

import (
	"cmp"
	"regexp"
	"slices"
	"strings"
	"sync"
	"unicode"

	"ompbot/core"
)

// Mark stands in for each secret, so that a reader knows that something is hidden.
const Mark = "[masked]"

// shortest is the length below which a value would mask ordinary words.
const shortest = 8

// shapes match only characters that a shell gives no meaning to, so that no command can
// hide behind a mark. Each opens with a literal, which keeps the search fast.
var shapes = []*regexp.Regexp{
	regexp.MustCompile(`xox[abeoprs]-[A-Za-z0-9-]{10,}`),
	regexp.MustCompile(`xapp-[A-Za-z0-9-]{10,}`),
	regexp.MustCompile(`gh[oprsu]_[A-Za-z0-9]{20,}`),
	regexp.MustCompile(`github_pat_\w{20,}`),
	regexp.MustCompile(`glpat-[\w-]{20,}`),
	regexp.MustCompile(`npm_[A-Za-z0-9]{30,}`),
	regexp.MustCompile(`hf_[A-Za-z0-9]{30,}`),
	regexp.MustCompile(`sk-(?:ant|proj|or|svcacct|admin)-[\w-]{20,}`),
	regexp.MustCompile(`sk-[A-Za-z0-9]{32,}`),
	regexp.MustCompile(`sk_(?:live|test)_[A-Za-z0-9]{16,}`),
	regexp.MustCompile(`AKIA[A-Z0-9]{16}`),
	regexp.MustCompile(`ASIA[A-Z0-9]{16}`),
	regexp.MustCompile(`AIza[\w-]{35}`),
	regexp.MustCompile(`eyJ[\w-]{10,}\.eyJ[\w-]{10,}\.[\w-]{10,}`),
}

var (
	// A Discord token has no fixed opening, so it is looked for only near its middle part.
	discordMiddle = regexp.MustCompile(`\.[\w-]{6}\.[\w-]{27}`)
	discordToken  = regexp.MustCompile(`[MNO][\w-]{23,27}\.[\w-]{6}\.[\w-]{27,}`)
	urlPassword   = regexp.MustCompile(`(://[\w.%+-]*:)[\w.%+=-]{4,}@`)
	privateKey    = regexp.MustCompile(`(-----BEGIN [A-Z ]*PRIVATE KEY-----)(?:(?:\s|\\n)+[A-Za-z0-9+/=]{40,})+`)
)

// maxLearnt bounds the values that are kept of those learnt after the start, such as refreshed logins.
const maxLearnt = 256

// Redactor masks the values that it was given, and well-known token shapes. The zero value
// knows only the shapes. It is safe for concurrent use, and its copies share what it learns.
type Redactor struct{ known *known }

type known struct {
	mu     sync.RWMutex
	fixed  []string
	learnt []string
	// values holds both, with the longest first, so that a secret which holds another is masked whole.
	values []string
}

// New returns a Redactor for these secrets.
func New(secrets ...core.Secret) Redactor {
	r := Redactor{&known{}}
	for _, secret := range secrets {
		if value := secret.Reveal(); len(value) >= shortest {
			r.known.fixed = append(r.known.fixed, value)
		}
	}
	r.Learn()
	return r
}

// Learn adds secrets to a Redactor that New made.
func (r Redactor) Learn(secrets ...core.Secret) {
	k := r.known
	k.mu.Lock()
	defer k.mu.Unlock()
	for _, secret := range secrets {
		if value := secret.Reveal(); len(value) >= shortest && !placeholder.MatchString(value) {
			k.learnt = append(slices.DeleteFunc(k.learnt, func(old string) bool { return old == value }), value)
		}
	}
	k.learnt = k.learnt[max(0, len(k.learnt)-maxLearnt):]
	k.values = slices.Concat(k.fixed, k.learnt)
	slices.SortFunc(k.values, func(a, b string) int { return cmp.Compare(len(b), len(a)) })
}

// placeholder is the plain word that people give as the key of a local model, such as "lmstudio".
var placeholder = regexp.MustCompile(`^[a-z]{1,12}$`)

func (r Redactor) values() []string {
	if r.known == nil {
		return nil
	}
	r.known.mu.RLock()
	defer r.known.mu.RUnlock()
	return r.known.values
}

// Text masks a finished text.
func (r Redactor) Text(text string) string {
	for _, value := range r.values() {
		text = strings.ReplaceAll(text, value, Mark)
	}
	for _, shape := range shapes {
		text = replace(shape, text, Mark)
	}
	if discordMiddle.MatchString(text) {
		text = replace(discordToken, text, Mark)
	}
	text = replace(urlPassword, text, "${1}"+Mark+"@")
	return replace(privateKey, text, "${1} "+Mark)
}

// Partial masks a text that is still being written. It holds back the last word, and any
// ending that could grow into a known secret.
func (r Redactor) Partial(text string) string {
	text = strings.TrimRightFunc(r.Text(text), func(c rune) bool { return !unicode.IsSpace(c) })
	for _, value := range r.values() {
		for n := min(len(value), len(text)); n > 0; n-- {
			if strings.HasSuffix(text, value[:n]) {
				text = text[:len(text)-n]
				break
			}
		}
	}
	return strings.TrimSpace(text)
}

// replace copies the text only when it has to.
func replace(shape *regexp.Regexp, text, with string) string {
	if !shape.MatchString(text) {
		return text
	}
	return shape.ReplaceAllString(text, with)
}
