package harness

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"regexp"

	"ompbot/adapters/sandbox"
	"ompbot/core"
)

var sessionName = regexp.MustCompile(`^` + core.SessionPrefix + `\w+$`)

// Erase removes the directories that were made for these sessions: in ompSessions, and those
// of every other engine that has run on this data directory.
func Erase(dataDir, ompSessions string, ids []core.SessionID) (err error) {
	parents := []string{ompSessions}
	engines, _ := os.ReadDir(filepath.Join(dataDir, "engines"))
	for _, engine := range engines {
		if engine.IsDir() {
			parents = append(parents, filepath.Join(dataDir, "engines", engine.Name()))
		}
	}
	for _, id := range ids {
		if !sessionName.MatchString(string(id)) {
			return fmt.Errorf("%q is not a session's id", id)
		}
		for _, parent := range parents {
			err = errors.Join(err, sandbox.Clear(filepath.Join(parent, string(id))))
		}
	}
	return err
}
