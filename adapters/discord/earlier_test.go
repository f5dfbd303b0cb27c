package discord_test

import (
	"fmt"
	"testing"

	"ompbot/core"
	"ompbot/e2e/discordsim"
)

func TestEarlierInEveryKindOfChannel(t *testing.T) {
	k := running(t, discordsim.Options{})
	k.sim.SetChannel("41", discordsim.ChannelState{Kind: discordsim.Forum})
	k.sim.SetChannel("42", discordsim.ChannelState{Kind: discordsim.Voice})
	for _, channel := range []string{general, "41", "42", k.sim.DM(author)} {
		root := k.sim.Say(t, author, channel, "", "root")
		k.sim.Say(t, author, channel, root, "reply")
		k.sim.Say(t, author, channel, "", "another subject")
		k.post(at(channel, root), words("the bot's own"))
		mention := k.sim.Mention(t, author, channel, root, "now")
		k.sim.Say(t, author, channel, root, "later")

		remarks, err := k.Earlier(t.Context(), at(channel, root), core.MessageID(mention))
		must(t, err)
		var read []string
		for _, remark := range remarks {
			read = append(read, remark.Author+": "+remark.Text)
		}
		equal(t, read, []string{"user11 (11): root", "user11 (11): reply"})
	}
}

func TestEarlierKeepsTheRootOfALongThread(t *testing.T) {
	k := running(t, discordsim.Options{})
	root, last := k.sim.Say(t, author, general, "", "root"), ""
	for i := range 301 {
		last = k.sim.Say(t, author, general, root, fmt.Sprint(i))
	}
	remarks, err := k.Earlier(t.Context(), at(general, root), core.MessageID(last))
	must(t, err)
	equal(t, len(remarks), 201)
	equal(t, []string{remarks[0].Text, remarks[1].Text, remarks[200].Text}, []string{"root", "100", "299"})

	k.sim.SetChannel(general, discordsim.ChannelState{Deny: discordsim.ReadHistory})
	_, err = k.Earlier(t.Context(), at(general, root), core.MessageID(last))
	final(t, err, "Read Message History")
}

func TestPermalink(t *testing.T) {
	k := running(t, discordsim.Options{})
	dm := k.sim.DM(author)
	for channel, want := range map[string]string{general: discordsim.Server + "/77", dm: "@me/" + dm + "/77"} {
		link, err := k.Permalink(t.Context(), at(channel, "77"))
		must(t, err)
		equal(t, link, "https://discord.com/channels/"+want)
	}
}
