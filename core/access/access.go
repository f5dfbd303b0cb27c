// Package access says who may do what. It is closed until the config names people.
package access

import (
	"slices"

	"ompbot/core"
)

// Role is a level of rights. Each includes those below it.
type Role int

// The roles.
const (
	Anyone   Role = iota
	User          // starts and steers
	Approver      // decides approvals
	Admin         // everything
)

func (r Role) String() string { return [...]string{"anyone", "users", "approvers", "admins"}[r] }

// Lists hold the ids of people and of groups.
type Lists struct {
	Admins, Approvers, Users []core.UserID
}

// Role returns the highest role that a person has. Users decide approvals
// while no approvers are named.
func (l Lists) Role(person core.Person) Role {
	in := func(list []core.UserID) bool {
		return slices.ContainsFunc(list, func(id core.UserID) bool {
			return id == person.ID || slices.Contains(person.Groups, id)
		})
	}
	switch {
	case person.Outsider:
		return Anyone
	case person.ID == core.Operator || in(l.Admins):
		return Admin
	case in(l.Approvers), in(l.Users) && len(l.Approvers) == 0:
		return Approver
	case in(l.Users):
		return User
	}
	return Anyone
}

// Deciders lists whom to call on when a requester cannot decide alone.
func (l Lists) Deciders() []core.UserID {
	if len(l.Approvers) > 0 {
		return l.Approvers
	}
	return slices.Concat(l.Admins, l.Users)
}

// Refusal tells a person who lacks a role how to get it.
func (l Lists) Refusal(person core.Person, need Role) error {
	if person.Outsider {
		return core.Errorf(core.Forbidden, "Only members of this organisation can use ompbot.")
	}
	if need == Approver && len(l.Approvers) == 0 {
		need = User
	}
	return core.Errorf(core.Forbidden,
		"You don't have access to that. Ask whoever runs ompbot to add your id `%s` to `access.%s` in its config.",
		person.ID, need)
}
