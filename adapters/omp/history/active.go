package history

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"

	"ompbot/core"
)

// workerVariable is in the environment of every process that adapters/process started.
const workerVariable = "OMPBOT_PROCESS"

// A client is a running omp. It records where it runs, but not which session it has open.
type client struct {
	PID int    `json:"pid"`
	Dir string `json:"projectDir"`
	// command is empty where the system does not show it.
	command string
}

func markActive(sessions []core.Stored, home string) {
	if len(sessions) == 0 {
		return
	}
	clients := foreignClients(home)
	for i, session := range sessions {
		sessions[i].ActiveElsewhere = slices.ContainsFunc(clients, func(c client) bool { return c.mayHold(session) })
	}
}

// mayHold is true of all that omp's session picker offers in the client's directory.
// A file outside omp's own folders, whose names start with a dash, must be named to be opened.
func (c client) mayHold(session core.Stored) bool {
	folder := filepath.Dir(session.File)
	offered := c.Dir == session.Dir && strings.HasPrefix(filepath.Base(folder), "-")
	return offered || strings.Contains(c.command, folder+"\x00") || strings.Contains(c.command, string(session.ID))
}

// foreignClients lists the omp processes of this home that are alive and are not workers.
func foreignClients(home string) []client {
	root := filepath.Join(home, ".omp", "run", "daemons")
	records, _ := fs.Glob(os.DirFS(root), "*/clients/*.json") // the pattern is well formed
	var clients []client
	for _, record := range records {
		if c, err := readClient(filepath.Join(root, record)); err == nil && c.identify() {
			clients = append(clients, c)
		}
	}
	return clients
}

func readClient(path string) (client, error) {
	var c client
	file, _, err := openRegular(path)
	if err != nil {
		return c, err
	}
	defer file.Close()
	err = json.NewDecoder(io.LimitReader(file, window)).Decode(&c)
	return c, err
}

// identify fills in the command, and reports whether the process may be somebody else's omp.
func (c *client) identify() bool {
	if c.PID <= 0 || errors.Is(syscall.Kill(c.PID, 0), syscall.ESRCH) {
		return false
	}
	command, err := os.ReadFile(fmt.Sprintf("/proc/%d/cmdline", c.PID))
	if err != nil {
		return true
	}
	c.command = string(command)
	// A killed omp leaves its record behind, and its process id is used again.
	if !strings.Contains(c.command, "omp") && !strings.Contains(c.command, "pi-coding-agent") {
		return false
	}
	environment, _ := os.ReadFile(fmt.Sprintf("/proc/%d/environ", c.PID)) // unreadable means not ours
	return !bytes.Contains(append([]byte{0}, environment...), []byte("\x00"+workerVariable+"="))
}
