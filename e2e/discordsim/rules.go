package discordsim

import (
	"encoding/json"
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"
	"unicode/utf16"
)

// The flags that a bot can set on a message.
const (
	suppressEmbeds = 1 << 2
	ephemeral      = 1 << 6
	silent         = 1 << 12
)

// draft is a message as the bot sends it.
type draft struct {
	Content    string      `json:"content"`
	Embeds     []embed     `json:"embeds"`
	Components []component `json:"components"`
	Flags      int         `json:"flags"`
	Nonce      string      `json:"nonce"`
	Enforce    bool        `json:"enforce_nonce"`
	Mentions   *struct {
		Parse, Users, Roles []string
	} `json:"allowed_mentions"`
	Reference *struct {
		Message string `json:"message_id"`
		Strict  *bool  `json:"fail_if_not_exists"`
	} `json:"message_reference"`
}

type embed struct {
	Title       string `json:"title,omitempty"`
	Description string `json:"description,omitempty"`
	Color       int    `json:"color,omitempty"`
}

// component is a row (type 1), a button (2) or a text input (4).
type component struct {
	Type        int         `json:"type"`
	Style       int         `json:"style,omitempty"`
	ID          string      `json:"custom_id,omitempty"`
	Label       string      `json:"label,omitempty"`
	URL         string      `json:"url,omitempty"`
	Placeholder string      `json:"placeholder,omitempty"`
	MaxLength   int         `json:"max_length,omitempty"`
	Children    []component `json:"components,omitempty"`
}

// text is what a reader sees.
func (d draft) text() string {
	parts := []string{d.Content}
	for _, e := range d.Embeds {
		if d.Flags&suppressEmbeds == 0 {
			parts = append(parts, e.Title, e.Description)
		}
	}
	parts = slices.DeleteFunc(parts, func(part string) bool { return part == "" })
	for i, part := range parts {
		parts[i] = Read(part).Text
	}
	return strings.Join(parts, "\n")
}

// rules collects the limits that a body breaks.
type rules struct{ broken []error }

func (r *rules) require(ok bool, format string, args ...any) {
	if !ok {
		r.broken = append(r.broken, fmt.Errorf(format, args...))
	}
}

// length counts UTF-16 units, and returns the count.
func (r *rules) length(what, text string, least, most int) int {
	n := len(utf16.Encode([]rune(text)))
	r.require(n <= most && (least == 0 || strings.TrimSpace(text) != ""), "%s has %d characters, and must have %d to %d", what, n, least, most)
	return n
}

func (r *rules) err() error { return errors.Join(r.broken...) }

func (d draft) check(hasFile bool, flags int) error {
	var r rules
	r.require(strings.TrimSpace(d.Content) != "" || len(d.Embeds) > 0 || hasFile, "the message is empty")
	r.length("content", d.Content, 0, 2000)
	r.length("nonce", d.Nonce, 0, 25)
	r.require(d.Flags&^flags == 0, "flags %d cannot be set here", d.Flags)
	total := 0
	for _, e := range d.Embeds {
		total += r.length("an embed's title", e.Title, 0, 256) + r.length("an embed's description", e.Description, 1, 4096)
	}
	r.require(len(d.Embeds) <= 10 && total <= 6000, "%d embeds have %d characters", len(d.Embeds), total)
	if m := d.Mentions; m != nil {
		r.require(len(m.Users) <= 100 && len(m.Roles) <= 100, "allowed_mentions has too many ids")
		r.require(!slices.ContainsFunc(slices.Concat(m.Users, m.Roles), func(id string) bool { return number(id) == 0 }), "allowed_mentions has what is not an id")
		r.require((len(m.Users) == 0 || !slices.Contains(m.Parse, "users")) && (len(m.Roles) == 0 || !slices.Contains(m.Parse, "roles")),
			"allowed_mentions names a kind both in parse and by id")
	}
	r.rows(d.Components, 2, 5)
	return r.err()
}

func (r *rules) rows(rows []component, kind, perRow int) {
	r.require(len(rows) <= 5, "there are %d rows", len(rows))
	seen := map[string]bool{}
	for _, row := range rows {
		r.require(row.Type == 1 && len(row.Children) >= 1 && len(row.Children) <= perRow, "a row of type %d holds %d components", row.Type, len(row.Children))
		for _, c := range row.Children {
			r.require(c.Type == kind, "a component of type %d cannot go here", c.Type)
			if c.Type == 4 {
				r.length("a field's label", c.Label, 1, 45)
				r.length("a placeholder", c.Placeholder, 0, 100)
				r.require(c.MaxLength <= 4000 && (c.Style == 1 || c.Style == 2), "a field has the style %d and takes %d characters", c.Style, c.MaxLength)
			} else {
				r.length("a button's label", c.Label, 1, 80)
				r.require(c.Style >= 1 && c.Style <= 5 && (c.Style == 5) == (c.URL != ""), "a button has the style %d and the URL %q", c.Style, c.URL)
			}
			if c.URL != "" {
				r.require(c.ID == "" && len(c.URL) <= 512, "a link button has a custom_id, or too long a URL")
				continue
			}
			r.length("a custom_id", c.ID, 1, 100)
			r.require(!seen[c.ID], "the custom_id %q is repeated", c.ID)
			seen[c.ID] = true
		}
	}
}

// The types of command option.
const (
	subcommand = 1 + iota
	group
	stringOption
	integerOption
	booleanOption
	numberOption     = 10
	attachmentOption = 11
)

// option is a command, a group, a subcommand or one of its options.
type option struct {
	Type              int
	Name, Description string
	Required          bool
	Autocomplete      bool
	Choices           []Choice
	Options           []option
}

// Choice is a value that an option offers.
type Choice struct{ Name, Value string }

var commandName = regexp.MustCompile(`^[-_'\p{Ll}\p{N}]{1,32}$`)

// CheckCommands returns all the limits that a JSON list of commands breaks.
func CheckCommands(body []byte) error {
	var commands []option
	if err := json.Unmarshal(body, &commands); err != nil {
		return err
	}
	var r rules
	for _, command := range commands {
		total := r.option(command, "", 0)
		r.require(total <= 8000, "/%s has %d characters of names, descriptions and choices, and may have 8000", command.Name, total)
	}
	return r.err()
}

// option checks a tree, and returns its count of characters.
func (r *rules) option(o option, path string, depth int) int {
	path = strings.TrimSpace(path + " " + o.Name)
	r.require(commandName.MatchString(o.Name), "%q is not a valid name", path)
	total := len(o.Name) + r.length("the description of "+path, o.Description, 1, 100) + r.choices(o.Choices)
	r.require(len(o.Options) <= 25, "%s has %d options, and may have 25", path, len(o.Options))
	r.require(!o.Autocomplete || len(o.Choices) == 0, "%s has both choices and autocomplete", path)
	r.require(o.Type == stringOption || !o.Autocomplete && len(o.Choices) == 0, "%s offers strings but is of type %d", path, o.Type)
	r.require(o.Type > group || !o.Required, "%s cannot be required", path)
	for i, child := range o.Options {
		nests := child.Type <= group
		r.require(child.Type >= subcommand && child.Type <= attachmentOption, "%s %s has the type %d", path, child.Name, child.Type)
		r.require(depth == 0 && nests == (o.Options[0].Type <= group) || o.Type == group && child.Type == subcommand || depth > 0 && o.Type == subcommand && !nests,
			"%s cannot hold %s", path, child.Name)
		r.require(i == 0 || !child.Required || o.Options[i-1].Required, "%s %s is required but follows an optional one", path, child.Name)
		r.require(!slices.ContainsFunc(o.Options[:i], func(other option) bool { return other.Name == child.Name }), "%s has %s twice", path, child.Name)
		total += r.option(child, path, depth+1)
	}
	return total
}

func (r *rules) choices(choices []Choice) (total int) {
	r.require(len(choices) <= 25, "there are %d choices", len(choices))
	for _, c := range choices {
		total += r.length("a choice's name", c.Name, 1, 100) + r.length("a choice's value", c.Value, 1, 100)
	}
	return total
}
