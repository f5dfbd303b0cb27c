package slack

import (
	"cmp"
	"context"
	"log/slog"
	"regexp"
	"slices"
	"time"

	"github.com/slack-go/slack"
	"golang.org/x/sync/singleflight"

	"ompbot/core"
)

var (
	userID    = regexp.MustCompile(`^[UW][A-Z0-9]+$`)
	channelID = regexp.MustCompile(`^[CDG][A-Z0-9]+$`)
	groupID   = regexp.MustCompile(`^S[A-Z0-9]+$`)
)

// author is what a payload itself says about a person.
type author struct {
	id core.UserID
	// name and team may be empty.
	name, team string
}

// directory looks people up, and remembers the answers for a short while.
type directory struct {
	api    *slack.Client
	log    *slog.Logger
	groups []core.UserID

	flights  singleflight.Group
	profiles *cache[core.UserID, core.Person]
	// members live for a minute, which is how long a removed member keeps a group's rights.
	members *cache[core.UserID, []string]
}

func newDirectory(api *slack.Client, ids []core.UserID, log *slog.Logger) *directory {
	groups := slices.DeleteFunc(slices.Clone(ids), func(id core.UserID) bool { return !groupID.MatchString(string(id)) })
	slices.Sort(groups)
	groups = slices.Compact(groups)
	return &directory{
		api: api, log: log, groups: groups,
		profiles: newCache[core.UserID, core.Person](2000, 10*time.Minute),
		members:  newCache[core.UserID, []string](len(groups)+1, time.Minute),
	}
}

// find describes a person. With an error, which is a *chat.RetryError, it still returns
// what is certain: no group that it could not confirm, and an outsider unless it knows better.
func (d *directory) find(ctx context.Context, self *identity, who author) (core.Person, error) {
	person, err := d.profile(ctx, self, who)
	if err != nil {
		return person, err
	}
	return d.withGroups(ctx, person)
}

// glance is find for somebody whose name hardly matters, so it spends no call on a
// colleague's. It reports whether find could tell no more.
func (d *directory) glance(ctx context.Context, self *identity, who author) (person core.Person, complete bool) {
	if _, known := d.profiles.get(who.id); known || who.team != self.team {
		person, err := d.find(ctx, self, who)
		return person, err == nil
	}
	person, _ = d.withGroups(ctx, who.person(self))
	return person, false
}

func (who author) person(self *identity) core.Person {
	return core.Person{ID: who.id, Name: cmp.Or(who.name, string(who.id)), Outsider: who.team != self.team}
}

func (d *directory) profile(ctx context.Context, self *identity, who author) (core.Person, error) {
	if person, known := d.profiles.get(who.id); known {
		return person, nil
	}
	user, err := d.api.GetUserInfoContext(ctx, string(who.id))
	if err == nil && user.ID == "" {
		err = errEmptyReply
	}
	if err != nil {
		d.log.Warn("could not look up a person", "user", who.id, "error", err)
		// For a colleague, the payload has said all that rights depend on.
		if retry := passing(err); retry != nil && who.team != self.team {
			return who.person(self), retry
		}
		return who.person(self), nil
	}
	colleague := user.TeamID == self.team || self.enterprise != "" && user.Enterprise.EnterpriseID == self.enterprise
	person := core.Person{
		ID:       who.id,
		Name:     cmp.Or(user.Profile.DisplayName, user.RealName, user.Name, string(who.id)),
		Outsider: !colleague || user.IsStranger || user.Deleted,
	}
	d.profiles.put(who.id, person)
	return person, nil
}

func (d *directory) withGroups(ctx context.Context, person core.Person) (core.Person, error) {
	if person.Outsider {
		return person, nil
	}
	for _, group := range d.groups {
		_, err, _ := d.flights.Do(string(group), func() (any, error) { return nil, d.refresh(ctx, group) })
		if err != nil {
			return person, err
		}
		if members, _ := d.members.get(group); slices.Contains(members, string(person.ID)) {
			person.Groups = append(person.Groups, group)
		}
	}
	return person, nil
}

// refresh fetches a group's members unless they are fresh. A group that Slack will
// never list has none.
func (d *directory) refresh(ctx context.Context, group core.UserID) error {
	if _, fresh := d.members.get(group); fresh {
		return nil
	}
	members, err := d.api.GetUserGroupMembersContext(ctx, string(group))
	if err != nil {
		if retry := passing(err); retry != nil {
			return retry
		}
		d.log.Warn("a user group grants nothing, because Slack will not list it; run `ompbot doctor`", "group", group, "error", err)
	}
	d.members.put(group, members)
	return nil
}
