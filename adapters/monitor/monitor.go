// Package monitor serves health checks and Prometheus metrics. Nothing in them names a
// session, a person or a conversation.
package monitor

import (
	"context"
	"fmt"
	"maps"
	"net/http"
	"slices"
	"strings"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/collectors"
	"github.com/prometheus/client_golang/prometheus/promhttp"

	"ompbot/core"
	"ompbot/core/host"
)

// Sources are read at each request.
type Sources struct {
	// Checks say, by name, why the bot cannot do its work, or nil.
	Checks map[string]func(context.Context) error
	Live   func() []core.Session
	// Backlog and Refused count messages.
	Backlog, Refused func(context.Context) (int, error)
	Slots            func() int
	// Runners is nil on one machine.
	Runners func() []host.Runner
	Version string
}

// Monitor is safe for concurrent use.
type Monitor struct {
	sources  Sources
	registry *prometheus.Registry
	actions  *prometheus.CounterVec
}

// New returns a Monitor with a registry of its own.
func New(sources Sources) *Monitor {
	m := &Monitor{sources: sources, registry: prometheus.NewRegistry(), actions: prometheus.NewCounterVec(
		prometheus.CounterOpts{Name: "ompbot_actions_total", Help: "Commands, replies and clicks, by how they ended."}, []string{"action", "outcome"})}
	m.registry.MustRegister(m.actions, gauges{sources}, collectors.NewGoCollector(), collectors.NewProcessCollector(collectors.ProcessCollectorOpts{}))
	return m
}

// Observe counts a finished action. The code is empty for a success.
func (m *Monitor) Observe(action string, code core.Code) {
	if code == "" {
		code = "ok"
	}
	m.actions.WithLabelValues(action, string(code)).Inc()
}

// Mount adds /healthz, /readyz and /metrics.
func (m *Monitor) Mount(mux *http.ServeMux) {
	mux.HandleFunc("GET /healthz", func(w http.ResponseWriter, _ *http.Request) { fmt.Fprintln(w, "ok") })
	mux.HandleFunc("GET /readyz", m.ready)
	mux.Handle("GET /metrics", promhttp.HandlerFor(m.registry, promhttp.HandlerOpts{DisableCompression: true}))
}

const patience = 2 * time.Second

// ready names what is wrong and leaves the reason to the log, because anybody may ask.
func (m *Monitor) ready(w http.ResponseWriter, r *http.Request) {
	ctx, cancel := context.WithTimeout(r.Context(), patience)
	defer cancel()
	failing := slices.DeleteFunc(slices.Sorted(maps.Keys(m.sources.Checks)), func(name string) bool { return m.sources.Checks[name](ctx) == nil })
	if len(failing) > 0 {
		http.Error(w, "not ready: "+strings.Join(failing, ", "), http.StatusServiceUnavailable)
		return
	}
	fmt.Fprintln(w, "ready")
}

type gauges struct{ Sources }

// Describe leaves the collector unchecked, so that registering it reads nothing.
func (gauges) Describe(chan<- *prometheus.Desc) {}

func (g gauges) Collect(out chan<- prometheus.Metric) {
	gauge := func(name, help string, value int, labels prometheus.Labels) {
		out <- prometheus.MustNewConstMetric(prometheus.NewDesc(name, help, nil, labels), prometheus.GaugeValue, float64(value))
	}
	byStatus, pending := map[core.Status]int{core.Queued: 0, core.Starting: 0, core.Running: 0, core.Idle: 0, core.Parked: 0}, 0
	for _, s := range g.Live() {
		byStatus[s.Status]++
		pending += len(s.PendingApprovals)
	}
	for status, count := range byStatus {
		gauge("ompbot_sessions", "Sessions that have not ended.", count, prometheus.Labels{"status": string(status)})
	}
	gauge("ompbot_pending_approvals", "Calls that wait for a person.", pending, nil)
	gauge("ompbot_worker_slots", "How many workers may run at once.", g.Slots(), nil)
	if g.Runners != nil {
		for _, runner := range g.Runners() {
			name := prometheus.Labels{"runner": runner.Name}
			gauge("ompbot_runner_workers", "Workers on a runner.", runner.Used, name)
			gauge("ompbot_runner_slots", "How many workers a runner may have.", runner.Total, name)
			gauge("ompbot_runner_ready", "Whether a runner takes work.", map[bool]int{true: 1}[runner.State == "ready"], name)
		}
	}
	gauge("ompbot_build_info", "The running version.", 1, prometheus.Labels{"version": g.Version})
	ctx, cancel := context.WithTimeout(context.Background(), patience)
	defer cancel()
	if backlog, err := g.Backlog(ctx); err == nil {
		gauge("ompbot_outbox_backlog", "Messages that wait to be posted.", backlog, nil)
	}
	if refused, err := g.Refused(ctx); err == nil {
		gauge("ompbot_outbox_refused", "Messages that a platform would not take, as in a deleted channel.", refused, nil)
	}
	for name, check := range g.Checks {
		gauge("ompbot_up", "Whether a part is working.", map[bool]int{true: 1}[check(ctx) == nil], prometheus.Labels{"part": name})
	}
}
