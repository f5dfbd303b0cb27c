package discord

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"net/http"
	"slices"
	"strings"

	"github.com/bwmarrin/discordgo"

	"ompbot/bot/chat"
)

const (
	maxChoices = 25
	maxChoice  = 100
	maxHelp    = 100
	// maxEntries is how many commands and groups /omp can hold, and maxTreeText how much text.
	maxEntries  = 25
	maxTreeText = 8000
)

type option = discordgo.ApplicationCommandOption

// rootCommand adds the fields that discordgo lacks.
type rootCommand struct {
	discordgo.ApplicationCommand
	// Contexts are servers and the bot's DM.
	Contexts []int `json:"contexts"`
	// Installs is servers alone, so that nobody can take the command into other chats.
	Installs []int `json:"integration_types"`
}

// CommandTree is the JSON that registers the commands with Discord, as subcommands of /omp.
func CommandTree(commands []chat.Command) ([]byte, error) {
	root := rootCommand{Contexts: []int{0, 1}, Installs: []int{0}, ApplicationCommand: discordgo.ApplicationCommand{
		Type: discordgo.ChatApplicationCommand, Name: "omp", Description: "Run and steer coding agents",
	}}
	groups, paths := map[string]*option{}, menuPaths(commands)
	for _, command := range commands {
		leaf := &option{
			Type: discordgo.ApplicationCommandOptionSubCommand, Name: command.Name,
			Description: clip(cmp.Or(command.Help, command.Name), maxHelp), Options: optionsOf(command),
		}
		name, member, grouped := strings.Cut(paths[command.Name], " ")
		if !grouped {
			root.Options = append(root.Options, leaf)
			continue
		}
		if groups[name] == nil {
			groups[name] = &option{Type: discordgo.ApplicationCommandOptionSubCommandGroup, Name: name, Description: "Commands for " + name}
			root.Options = append(root.Options, groups[name])
		}
		leaf.Name = member
		groups[name].Options = append(groups[name].Options, leaf)
	}
	free := maxTreeText - units(root.Name+root.Description)
	for limit := maxHelp; limit > 1 && shorten(root.Options, limit) > free; {
		limit--
	}
	return json.Marshal([]rootCommand{root})
}

// menuPaths says where each command stands under /omp. When there are too many for Discord,
// the last that have no group join the last group, though help keeps its place.
func menuPaths(commands []chat.Command) map[string]string {
	paths, entries, lastGroup := map[string]string{}, map[string]bool{}, ""
	for _, command := range commands {
		entry, _, grouped := strings.Cut(command.Name, " ")
		if paths[command.Name], entries[entry] = command.Name, true; grouped {
			lastGroup = entry
		}
	}
	for _, command := range slices.Backward(commands) {
		if name := command.Name; len(entries) > maxEntries && lastGroup != "" && entries[name] && name != "help" {
			paths[name] = lastGroup + " " + name
			delete(entries, name)
		}
	}
	return paths
}

// shorten clips the descriptions in a tree, and returns how much text it then has.
func shorten(options []*option, limit int) (total int) {
	for _, o := range options {
		o.Description = clip(o.Description, limit)
		total += units(o.Name+o.Description) + shorten(o.Options, limit)
		for _, choice := range o.Choices {
			total += 2 * units(choice.Name) // it is the value too
		}
	}
	return total
}

// optionsOf puts required options first, as Discord demands, and then the free text. That
// is never required, because leaving it out opens a form.
func optionsOf(command chat.Command) []*option {
	var required, prose, others, files []*option
	for _, o := range command.Options {
		out := &option{Type: discordgo.ApplicationCommandOptionString, Name: o.Name, Description: clip(cmp.Or(o.Help, o.Name), maxHelp)}
		switch {
		case o.Kind == chat.Switch:
			out.Type = discordgo.ApplicationCommandOptionBoolean
		case len(o.Choices) > maxChoices:
			out.Autocomplete = true
		case len(o.Choices) > 0:
			for _, choice := range o.Choices {
				out.Choices = append(out.Choices, &discordgo.ApplicationCommandOptionChoice{Name: choice, Value: choice})
			}
		case o.Suggested:
			out.Autocomplete = true
		case o.Kind == chat.Number:
			out.Type = discordgo.ApplicationCommandOptionNumber
		}
		switch {
		case o.Kind == chat.Prose:
			prose = append(prose, out)
			files = append(files, &option{Type: discordgo.ApplicationCommandOptionAttachment, Name: "attachment", Description: "A file to go with it"})
		case o.Required:
			out.Required = true
			required = append(required, out)
		default:
			others = append(others, out)
		}
	}
	return slices.Concat(required, prose, others, files)
}

// register replaces the application's commands, in all servers and DMs at once.
func (c *Client) register(ctx context.Context, commands []chat.Command) error {
	tree, err := CommandTree(commands)
	if err == nil {
		err = persist(ctx, 0, func() error {
			app, err := c.application(ctx)
			if err != nil {
				return err
			}
			return c.rest.call(ctx, http.MethodPut, "/applications/"+app.ID+"/commands", json.RawMessage(tree), nil)
		})
	}
	if err != nil {
		return fmt.Errorf("register /omp: %w", err)
	}
	c.mu.Lock()
	c.registered = true
	c.mu.Unlock()
	c.log.Info("registered /omp with Discord", "commands", len(commands))
	return nil
}

// invocation is a slash command as somebody has filled it in so far.
type invocation struct {
	chat.Filled
	files []attachment
	// focus is the option that they are typing in.
	focus string
}

func (l *listener) invocationOf(i interaction) invocation {
	call := invocation{Filled: chat.Filled{Options: map[string]string{}}}
	var path []string
	arguments := i.Data.Options
	for len(arguments) == 1 && arguments[0].Type <= discordgo.ApplicationCommandOptionSubCommandGroup {
		path, arguments = append(path, arguments[0].Name), arguments[0].Options
	}
	call.Command = strings.Join(path, " ")
	for name, place := range l.paths {
		if place == call.Command {
			call.Command = name
		}
	}
	for _, a := range arguments {
		if a.Focused {
			call.focus = a.Name
		}
		if a.Type != discordgo.ApplicationCommandOptionAttachment {
			call.Options[a.Name] = a.text()
		} else if file, ok := i.Data.Resolved.Attachments[a.text()]; ok {
			call.files = append(call.files, file)
		}
	}
	return call
}

// findOption returns the first option of a command that matches.
func findOption(commands []chat.Command, name string, match func(chat.Option) bool) (chat.Option, bool) {
	for _, command := range commands {
		if i := slices.IndexFunc(command.Options, match); command.Name == name && i >= 0 {
			return command.Options[i], true
		}
	}
	return chat.Option{}, false
}
