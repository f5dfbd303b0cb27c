package courier

import (
	"maps"
	"slices"
	"testing"
	"time"

	"ompbot/core"
)

func TestAConversationAtRestIsForgotten(t *testing.T) {
	c := New(nil, nil, nil, nil)
	for _, in := range []core.Conversation{"busy", "paced", "rested"} {
		c.lanes[in], c.editors[in] = &lane{posts: limiter(time.Hour, 3)}, &editor{edits: limiter(time.Hour, 3)}
	}
	c.lanes["busy"].running, c.editors["busy"].cards = true, map[*card]struct{}{{}: {}}
	c.lanes["paced"].posts.Allow()
	c.editors["paced"].edits.Allow()
	c.forgetIdleLocked()
	want := []core.Conversation{"busy", "paced"}
	if lanes, editors := slices.Sorted(maps.Keys(c.lanes)), slices.Sorted(maps.Keys(c.editors)); !slices.Equal(lanes, want) || !slices.Equal(editors, want) {
		t.Errorf("it keeps the lanes %v and the editors %v", lanes, editors)
	}
}
