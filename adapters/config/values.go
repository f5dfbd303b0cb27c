package config

import (
	"net"
	"net/url"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"unicode"

	"ompbot/core"
	"ompbot/core/agent"
	"ompbot/core/calendar"
	"ompbot/core/rules"
)

const clientTokenLength = 16

var (
	platformID    = regexp.MustCompile(`^[A-Za-z0-9][\w-]{0,63}$`)
	dollarAmount  = regexp.MustCompile(`^\$?(\d{1,9}(\.\d+)?|\.\d+)$`)
	modelSelector = regexp.MustCompile(`^[^\s/,-][^\s/,]*/[^\s,]+$`)
	modelID       = regexp.MustCompile(`^[^\s/,-]([^\s,]*[^\s/,])?$`)
)

func token(v value) core.Secret {
	text := word(v)
	switch other, used := v.tokens[text]; {
	case strings.HasPrefix(v.node.Value, "$") && variableName.MatchString(v.node.Value[1:]):
		v.fail(needsBraces)
	case strings.ContainsFunc(text, func(r rune) bool { return r == ' ' || r == '"' || r > unicode.MaxASCII }):
		v.fail("A token has no spaces, quotes or accents. Give the token alone, without `Bot` or `Bearer`.")
	case used:
		v.fail("This is the same token as `%s`. Each needs its own.", other)
	}
	v.tokens[text] = v.key
	return v.secret(text)
}

// secret notes the variables that a secret came from, so that no worker is given them.
func (v value) secret(text string) core.Secret {
	for _, match := range reference.FindAllStringSubmatch(v.node.Value, -1) {
		v.tokenVariables[match[1]] = v.key
	}
	return core.NewSecret(text)
}

// slackToken catches Slack's two tokens in each other's place.
func slackToken(prefix, otherPrefix string) func(value) core.Secret {
	return func(v value) core.Secret {
		secret := token(v)
		if strings.HasPrefix(secret.Reveal(), otherPrefix) {
			v.fail("This token starts with `%s`. The one that belongs here starts with `%s`.", otherPrefix, prefix)
		}
		return secret
	}
}

func clientToken(v value) core.Secret {
	secret := token(v)
	if len(secret.Reveal()) < clientTokenLength {
		v.fail("A client's token needs at least %d characters. Make one with `openssl rand -hex 24`.", clientTokenLength)
	}
	return secret
}

// workerVariable reads the name of a variable, which must hand workers none of the bot's tokens.
func workerVariable(v value) string {
	const fix = "List only the names of variables, such as `[MY_KEY, OTHER_KEY]`, with no `$` and no values."
	if strings.Contains(v.node.Value, "$") {
		v.fail(fix)
	}
	name := matching(v, variableName, fix)
	v.later = append(v.later, func() {
		key, used := v.tokenVariables[name]
		if text, _ := v.getenv(name); !used && strings.TrimSpace(text) != "" {
			key, used = v.tokens[strings.TrimSpace(text)]
		}
		if used {
			v.fail("%s holds `%s`, which workers must never see. Remove it from this list.", name, key)
		}
	})
	return name
}

func userID(v value) core.UserID {
	return core.UserID(matching(v, platformID,
		"Write ids, not names or mentions, as a list: `[U012AB3CD, 80351110224678912]`."))
}

func channels(v value) []string {
	if v.isEmpty() {
		v.fail("List at least one channel id, or remove the key to open the workspace to every conversation.")
	}
	return list(func(v value) string {
		return matching(v, platformID, "Write channel ids, with no `#` or platform, as a list: `[C012AB3CD, 41771983423143937]`.")
	})(v)
}

func conversation(v value) core.Conversation {
	platform, channel, _ := strings.Cut(word(v), ":")
	platform = strings.ToLower(platform)
	v.later = append(v.later, func() {
		c := v.config
		switches := map[string]bool{"slack": c.Slack != nil, "discord": c.Discord != nil, "web": c.HTTP.Web}
		switch on, known := switches[platform]; {
		case !known || !platformID.MatchString(channel):
			v.fail("Write the platform (slack, discord or web), a colon and the channel's id, such as \"slack:C012AB3CD\".")
		case platform == "web" && channel != core.LocalChannel:
			v.fail("The web chat has one conversation. Write \"web:%s\".", core.LocalChannel)
		case !on && platform == "web":
			v.fail("The web chat is off. Set `http.web` to true, or name another conversation.")
		case !on:
			v.fail("There is no `%s` section. Add it, or name another conversation.", platform)
		}
	})
	return core.Platform(platform).Conversation(channel)
}

func webChat(v value) bool {
	on := boolean(v)
	v.later = append(v.later, func() {
		if !on && v.config.Slack == nil && v.config.Discord == nil {
			v.fail("With no web chat, nobody could reach the bot. Add `slack` or `discord`, or remove this key.")
		}
	})
	return on
}

func model(v value) string {
	return matching(v, modelSelector, "Write a model as `provider/id`, such as `anthropic/claude-sonnet-4-5`. `/omp models` lists them.")
}

// modelOrID also takes an id alone, which stands for that model from any provider.
func modelOrID(v value) string {
	return matching(v, modelID, "Write each model as `provider/id` or as its id alone, in a list: `[openai/gpt-5.6-sol, claude-opus-5]`.")
}

func sandboxOff(v value) bool { return oneOf([]string{"required", "off"})(v) == "off" }

func engineName(v value) string {
	name := strings.ToLower(word(v))
	v.later = append(v.later, func() {
		if known := v.config.Engines(); !slices.Contains(known, name) {
			v.fail("Write one of %s.%s", core.Choices(known), core.Hint(name, known))
		}
	})
	return name
}

func dollars(v value) float64 {
	amount, _ := strconv.ParseFloat(strings.TrimPrefix(matching(v, dollarAmount, dollarRule), "$"), 64)
	if amount <= 0 {
		v.fail(dollarRule)
	}
	return amount
}

const dollarRule = "Write dollars above zero, with no commas, such as `5` or `0.50`. For no cap, remove the key."

func remote(v value) string {
	return webAddress(v, "Write the repository's web address with no password, such as `https://github.com/OWNER/NAME`.")
}

func webAddress(v value, fix string) string {
	text := word(v)
	if u, err := url.Parse(text); err != nil || u.Scheme != "https" && u.Scheme != "http" || u.Host == "" || u.User != nil || strings.ContainsAny(text, "?#") {
		v.fail("%s", fix)
	}
	return text
}

func natsURL(v value) core.Secret {
	text := word(v)
	if u, err := url.Parse(text); err != nil || u.Scheme != "nats" && u.Scheme != "tls" || u.Host == "" {
		v.fail("Write one address, such as `nats://USER:PASSWORD@HOST:4222` or `tls://HOST:4222`. In a password, write `/`, `#`, `?` and `%%` as `%%2F`, `%%23`, `%%3F` and `%%25`.")
	}
	return v.secret(text)
}

func runnerName(v value) string {
	return matching(v, platformID, "A runner's name is letters, digits, `-` and `_`.")
}

func agentName(v value) string {
	name := word(v)
	if !isName(name) {
		v.fail(nameRule)
	}
	name = strings.ToLower(name)
	v.later = append(v.later, func() {
		if known := agent.NewRoster(v.config.Agents, nil, "").Names(); !slices.Contains(known, name) {
			v.fail("There is no such agent. The agents are %s.", strings.Join(known, ", "))
		}
	})
	return name
}

func rule(v value) string {
	text := word(v)
	if rules.Check(text) != nil {
		v.fail("A rule is the plain leading words of one command, such as `go test`, with no wildcards, variables or operators.")
	}
	return text
}

func when(v value) string {
	text := word(v)
	if _, err := calendar.Parse(text, ""); err != nil {
		v.fail("Write days and a time, an interval, or a cron line in quotes, such as `weekdays 9:00`, `every 15 minutes` or \"0 9 * * 1-5\".")
	}
	return text
}

func address(v value) string {
	text := word(v)
	_, port, err := net.SplitHostPort(text)
	if _, portErr := strconv.ParseUint(port, 10, 16); err != nil || portErr != nil {
		v.fail("Write a host and a port, such as \"127.0.0.1:8787\".")
	}
	return text
}

// baseURL reads an address that paths are appended to.
func baseURL(v value) string {
	return strings.TrimRight(webAddress(v, "Write an address that starts with `https://` or `http://`, with no password or query."), "/") + "/"
}

func origin(v value) string {
	text := strings.TrimSuffix(baseURL(v), "/")
	if strings.Count(text, "/") != 2 {
		v.fail("Write only the scheme and the host, such as `https://discord.com`.")
	}
	return text
}

func program(v value) string {
	text := word(v)
	if strings.Contains(text, "/") {
		return v.resolve(text)
	}
	if strings.Contains(text, " ") {
		v.fail("Write one program's name or path. To pass arguments, name a script that does.")
	}
	return text
}

func sessionDir(v value) string {
	if v.node.Value != "~" && strings.EqualFold(word(v), OwnHistory) {
		return OwnHistory
	}
	return path(v)
}

// pattern reads a file pattern that stays inside the workspace.
func pattern(v value) string {
	text := filepath.Clean(word(v))
	switch _, err := filepath.Match(text, ""); {
	case !filepath.IsLocal(text) || text == "." || strings.HasPrefix(text, "~/") || slices.Contains(strings.Split(text, "/"), ".git"):
		v.fail("Name files inside the workspace and outside `.git`, such as `.env` or `node_modules`.")
	case strings.Contains(text, "**"):
		v.fail("`**` is not supported. Use `*` for each level, as in `packages/*/node_modules`.")
	case strings.Contains(text, ", "):
		v.fail("Write several patterns as a list: `[.env, node_modules]`.")
	case err != nil:
		v.fail("This pattern has an unclosed `[` or ends with a backslash. Close or remove it.")
	}
	return text
}
