//go:build bench

package e2e

import (
	"fmt"
	"testing"
	"time"

	"ompbot/e2e/rig"
	"ompbot/e2e/slacksim"
)

// benchRemote takes turns between a worker beside its bot and one on a runner, over TLS.
func benchRemote(t *testing.T) {
	_, remote, _, _ := startFleet(t, rig.Options{App: "isolate: false"})
	local := rig.Start(t, rig.Options{Slack: &slacksim.Options{}, App: "isolate: false"})
	here, there := local.Channel(t, "slack").Start(), remote.Channel(t, "slack").Start()
	here.Next().Say("Ready.")
	there.Next().Say("Ready.")
	for _, size := range []int{100, 1000} {
		var near, far steps
		for pace, round := time.Tick(postingPace), 0; round < 21; round++ {
			<-pace
			botTurn(here, prose(size), &near)
			botTurn(there, prose(size), &far)
		}
		report(fmt.Sprintf("A runner adds to the four steps, %d bytes", size), "5 ms each", "%s ms", far.beyond(near))
	}
}

func benchFleet(t *testing.T) {
	var names []string
	for i := range 10 {
		names = append(names, fmt.Sprint("r", i))
	}
	server := rig.StartNATS(t, nil, names...)
	bot := rig.Start(t, rig.Options{Slack: &slacksim.Options{}, StandIn: true, App: "isolate: false", Config: server.Section("bot")})
	for _, name := range names {
		bot.AddRunner(server, name, "limits: {workers: 100, spares: 0, drain: 1s}")
		bot.Await(t, `a runner is connected" runner=`+name)
	}
	crowd(t, bot, 1000, "slow work", "1,000 sessions on 10 runners", "p99 20 ms")
}
