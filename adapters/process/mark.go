package process

import (
	"crypto/sha256"
	"encoding/binary"
	"math/rand/v2"
	"path/filepath"
	"strconv"
	"strings"
	"time"
)

// Owner tells one bot's processes from another's.
type Owner uint32

// OwnerOf names the bot that keeps its data in dataDir.
func OwnerOf(dataDir string) Owner {
	dir, _ := filepath.Abs(dataDir)
	sum := sha256.Sum256([]byte(dir))
	return Owner(binary.BigEndian.Uint32(sum[:]))
}

// Sweep kills every process of the owner, and returns how many there were. Call it at
// start-up, holding the data directory's lock, to end what a killed bot left.
func Sweep(owner Owner) int {
	return sweep(func(m mark) bool { return m>>serialBits == newMark(owner)>>serialBits })
}

// A mark is inherited by all that one child starts, whatever group or session they
// move to. Its bits are 01, the owner and a random serial.
type mark uint64

const (
	serialBits = 30
	markPrefix = "OMPBOT_PROCESS="
	// sweepTime bounds the wait for a process that cannot die, as on a hung mount.
	sweepTime = 3 * time.Second
)

func newMark(owner Owner) mark {
	return 1<<62 | mark(owner)<<serialBits | rand.N[mark](1<<serialBits)
}

func (m mark) is(other mark) bool { return m == other }

func (m mark) variable() string { return markPrefix + strconv.FormatUint(uint64(m), 16) }

// markIn finds the mark among variables that end in separator. It is zero if there is none.
func markIn(environ, separator string) mark {
	_, rest, _ := strings.Cut(separator+environ, separator+markPrefix)
	value, _, _ := strings.Cut(rest, separator)
	m, _ := strconv.ParseUint(value, 16, 64)
	return mark(m)
}

// sweep kills until none is left, since a process may fork while we look.
func sweep(wanted func(mark) bool) int {
	killed := map[int]bool{}
	deadline := time.Now().Add(sweepTime)
	for pause := time.Millisecond; time.Now().Before(deadline); pause *= 2 {
		pids := killMarked(wanted)
		if len(pids) == 0 {
			break
		}
		for _, pid := range pids {
			killed[pid] = true
		}
		time.Sleep(pause)
	}
	return len(killed)
}
