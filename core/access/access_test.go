package access_test

import (
	"testing"

	"ompbot/core"
	"ompbot/core/access"
)

func TestRole(t *testing.T) {
	ids := func(id core.UserID) []core.UserID { return []core.UserID{id} }
	full := access.Lists{Admins: ids("U1"), Approvers: ids("U2"), Users: ids("S3")}
	member := core.Person{ID: "U3", Groups: ids("S3")}
	for name, c := range map[string]struct {
		lists  access.Lists
		person core.Person
		want   access.Role
	}{
		"nobody is named":              {access.Lists{}, member, access.Anyone},
		"the operator":                 {access.Lists{}, core.Person{ID: core.Operator}, access.Admin},
		"an admin":                     {full, core.Person{ID: "U1"}, access.Admin},
		"an approver":                  {full, core.Person{ID: "U2"}, access.Approver},
		"a member of a group":          {full, member, access.User},
		"a user, with no approvers":    {access.Lists{Users: ids("S3")}, member, access.Approver},
		"an outsider with a listed id": {full, core.Person{ID: "U1", Outsider: true}, access.Anyone},
	} {
		if got := c.lists.Role(c.person); got != c.want {
			t.Errorf("%s is among %v, want %v", name, got, c.want)
		}
	}
}
