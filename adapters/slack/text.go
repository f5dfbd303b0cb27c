package slack

import (
	"cmp"
	"regexp"
	"strings"

	"ompbot/bot/chat"
)

var (
	// token is a mention or a link. A typed angle bracket arrives as an entity, so it is never one.
	token = regexp.MustCompile(`<[^<>]+>`)
	// addressed matches text that opens with a mention of a person, a group or the channel.
	addressed = regexp.MustCompile(`^\s*<(@|!subteam\^|!here|!channel|!everyone)`)
	// salute is the punctuation after an opening mention. A colon may also open an emoji.
	salute = regexp.MustCompile(`^(,|:[\s\pZ])`)

	escape   = strings.NewReplacer("&", "&amp;", "<", "&lt;", ">", "&gt;").Replace
	unescape = strings.NewReplacer("&amp;", "&", "&lt;", "<", "&gt;", ">").Replace
)

// asTyped undoes what Slack does to text on its way from the keyboard.
func asTyped(text string) string {
	return unescape(token.ReplaceAllStringFunc(text, func(token string) string {
		target, label, _ := strings.Cut(token[1:len(token)-1], "|")
		switch {
		case strings.HasPrefix(target, "@"), strings.HasPrefix(target, "#"):
			return target[:1] + cmp.Or(label, target[1:])
		case strings.HasPrefix(target, "!"):
			return cmp.Or(label, "@"+strings.TrimPrefix(target[1:], "subteam^"))
		case label == "", target == label, target == "https://"+label:
			return target
		case target == "http://"+label, target == "mailto:"+label, strings.HasPrefix(target, "tel:"):
			return label // Slack made this link, out of something like "setup.py".
		}
		return label + " (" + target + ")"
	}))
}

// readSaid decodes a message, and works out whom it addresses.
func readSaid(text string, self *identity) chat.Said {
	var said chat.Said
	var rest strings.Builder
	text = strings.TrimSpace(text)
	said.ToOther = addressed.MatchString(text)
	done := 0
	for _, at := range token.FindAllStringIndex(text, -1) {
		if target, _, _ := strings.Cut(text[at[0]+1:at[1]-1], "|"); target != "@"+self.user {
			continue
		}
		said.Mentioned = true
		rest.WriteString(text[done:at[0]])
		done = at[1]
		switch {
		case at[0] == 0:
			said.ToOther = false
			done += len(salute.FindString(text[done:]))
		case done < len(text):
			rest.WriteString("@" + self.name)
		}
	}
	rest.WriteString(text[done:])
	said.Text = strings.TrimSpace(asTyped(rest.String()))
	return said
}
