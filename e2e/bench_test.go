//go:build bench

package e2e

import (
	"fmt"
	"os"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"
)

// TestBench reports; it fails only when something is lost. Run one part with, for example,
// make bench ONLY=steps.
func TestBench(t *testing.T) {
	defer func() { fmt.Printf("\n| Measure | Result | Target |\n|---|---|---|\n%s\n", strings.Join(rows, "\n")) }()
	t.Run("starts", benchStarts)
	t.Run("steps", benchSteps)
	t.Run("actions", benchActions)
	t.Run("agents", benchAgents)
	t.Run("engines", benchEngines)
	t.Run("relay", benchRelay)
	t.Run("limits", benchLimits)
	t.Run("crowd", benchCrowd)
	t.Run("records", benchRecords)
	t.Run("discover", benchDiscover)
	t.Run("remote", benchRemote)
	t.Run("fleet", benchFleet)
	t.Run("diff", benchDiff)
}

var rows []string

func report(measure, target, format string, args ...any) {
	rows = append(rows, fmt.Sprintf("| %s | %s | %s |", measure, fmt.Sprintf(format, args...), target))
}

type samples []time.Duration

func (s *samples) add(from, to time.Time) { *s = append(*s, to.Sub(from)) }

// at returns a quantile in milliseconds.
func (s samples) at(quantile float64) float64 {
	return slices.Sorted(slices.Values(s))[int(quantile*float64(len(s)-1)+0.5)].Seconds() * 1000
}

func (s samples) median() float64 { return s.at(0.5) }

// cpu is the time that a process has used itself.
func cpu(pid int) time.Duration {
	stat, _ := os.ReadFile(fmt.Sprintf("/proc/%d/stat", pid))
	fields := strings.Fields(string(stat[strings.LastIndexByte(string(stat), ')'):]))
	user, _ := strconv.Atoi(fields[12])
	system, _ := strconv.Atoi(fields[13])
	return time.Duration(user+system) * 10 * time.Millisecond
}

// memory is a process's resident size in MiB.
func memory(pid int) float64 {
	statm, _ := os.ReadFile(fmt.Sprintf("/proc/%d/statm", pid))
	pages, _ := strconv.Atoi(strings.Fields(string(statm))[1])
	return float64(pages*os.Getpagesize()) / (1 << 20)
}

// settle lets background work end, so that it is not timed with what follows.
func settle() { time.Sleep(500 * time.Millisecond) }
