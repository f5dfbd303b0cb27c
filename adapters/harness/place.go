package harness

import (
	"bytes"
	"cmp"
	"encoding/json"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"slices"

	"ompbot/adapters/sandbox"
	"ompbot/core"
)

// Place is one worker's directories, for a driver to furnish before the program starts.
// After one of its methods has failed, the start fails.
type Place struct {
	// Launch has the settings of the resumed session, where it names none itself.
	Launch core.Launch
	// Home is new for each process and goes with it, so nothing that a worker left in one is ever loaded.
	Home string
	// Confined says that the program will run in the sandbox, with Home as its HOME.
	Confined bool
	// State is where the agent keeps the session.
	State string
	// Attachments holds the files that came with messages. The worker cannot write it.
	Attachments string
	// Instructions are the repository's files for the agent.
	Instructions []string

	scratch, session string
	paths            core.Paths
	learn            func(...core.Secret)
	err              error
}

// record is what the bot keeps of a session. It lies beside State, out of the worker's reach.
type record struct {
	ID        core.AgentSessionID
	Dir       string
	Settings  core.Settings
	UpdatedAt core.Time
	Running   bool
}

const recordName = "session.json"

func readRecord(file string) (r record, err error) {
	data, err := os.ReadFile(file)
	if err == nil {
		err = json.Unmarshal(data, &r)
	}
	return r, err
}

func (p *Place) recordFile() string { return filepath.Join(p.session, recordName) }

func (p *Place) save(r record) error {
	r.UpdatedAt = core.Now()
	data, _ := json.Marshal(r)
	if err := os.WriteFile(p.recordFile()+".new", data, 0o600); err != nil {
		return err
	}
	return os.Rename(p.recordFile()+".new", p.recordFile())
}

// makePlace keeps all of a launch that has no ID in the scratch directory.
func (p *Program) makePlace(launch core.Launch) (place *Place, err error) {
	place = &Place{Launch: launch, Confined: p.options.Box != nil, Instructions: p.instructions(launch.Dir), learn: p.options.Learn}
	launches, sessions := filepath.Join(p.options.DataDir, "launches"), filepath.Join(p.options.DataDir, "engines", p.options.Name)
	if err = os.MkdirAll(launches, 0o700); err != nil {
		return place, err
	}
	if place.scratch, err = os.MkdirTemp(launches, ""); err != nil {
		return place, err
	}
	place.Home = filepath.Join(place.scratch, "home")
	switch {
	case launch.ID == "":
		place.session, place.Launch.Dir = place.scratch, filepath.Join(place.Home, "empty")
		place.note(os.MkdirAll(place.Launch.Dir, 0o700))
	case launch.Resume != nil:
		r, err := readRecord(launch.Resume.File)
		if err != nil || r.ID != launch.Resume.ID {
			return place, core.Errorf(core.NotFound, "That session's files are gone or damaged, so it cannot be resumed. Start a new session.")
		}
		place.session = filepath.Dir(launch.Resume.File)
		place.Launch.Settings = core.Settings{
			Model: cmp.Or(launch.Settings.Model, r.Settings.Model), Thinking: cmp.Or(launch.Settings.Thinking, r.Settings.Thinking),
		}
	default:
		p.swept.Do(func() {
			left, _ := filepath.Glob(filepath.Join(sessions, core.SessionPrefix+"*")) // by the spares of a bot that was killed
			for _, session := range left {
				dropUnprompted(session)
			}
		})
		place.session = filepath.Join(sessions, filepath.Base(string(launch.ID)))
	}
	place.State, place.Attachments = filepath.Join(place.session, "state"), filepath.Join(place.session, AttachmentDir)
	place.paths = core.Paths{
		Read: slices.Concat(launch.Paths.Read, []string{place.Attachments}), Write: slices.Concat(launch.Paths.Write, []string{place.State}),
		Programs: launch.Paths.Programs,
	}
	return place, cmp.Or(os.MkdirAll(place.Home, 0o700), os.MkdirAll(place.State, 0o700), os.MkdirAll(place.Attachments, 0o700))
}

func (p *Place) tidy() {
	_ = sandbox.Clear(p.scratch)
	if p.session != "" {
		dropUnprompted(p.session)
	}
}

func dropUnprompted(session string) {
	if _, err := os.Stat(filepath.Join(session, recordName)); errors.Is(err, fs.ErrNotExist) {
		_ = sandbox.Clear(session)
	}
}

func (p *Place) note(err error) { p.err = cmp.Or(p.err, err) }

// at makes the directory for a name in Home, and returns the name's path.
func (p *Place) at(name string) string {
	path := filepath.Join(p.Home, name)
	p.note(os.MkdirAll(filepath.Dir(path), 0o700))
	return path
}

// Put writes a file in Home, and returns its path.
func (p *Place) Put(name string, data []byte) string {
	path := p.at(name)
	p.note(os.WriteFile(path, data, 0o600))
	return path
}

// Keep makes a name in Home lead to State.
func (p *Place) Keep(name string) { p.note(os.Symlink(p.State, p.at(name))) }

// Lend makes a name in Home lead to one of the operator's files or directories, for reading.
// It returns the real path, or "" if there is none.
func (p *Place) Lend(name, source string) string {
	source, err := filepath.EvalSymlinks(source)
	if err != nil {
		return ""
	}
	p.note(os.Symlink(source, p.at(name)))
	p.paths.Read = append(p.paths.Read, source)
	return source
}

// LendLogin is Lend for a file of credentials. One that holds a refresh token can be written too:
// such a token works once, so the agent must be able to store its successor.
func (p *Place) LendLogin(name, source string) string {
	source = p.Lend(name, source)
	data, _ := os.ReadFile(source)
	if p.MaskIn(data); bytes.Contains(data, []byte(`"refresh`)) {
		p.paths.Write = append(p.paths.Write, source)
	}
	return source
}

var credential = regexp.MustCompile(`(?i)(?:key|token|secret|password|authorization|"access|"refresh)"?\s*[:=]\s*["'](?:Bearer |Basic )?([^"'\\]+)["']`)

// MaskIn has the credentials in a JSON or TOML file masked.
func (p *Place) MaskIn(data []byte) {
	for _, match := range credential.FindAllSubmatch(data, -1) {
		p.Mask(string(match[1]))
	}
}

// Mask has a credential masked in all that the bot shows or stores.
func (p *Place) Mask(value string) {
	if p.learn != nil && value != "" {
		p.learn(core.NewSecret(value))
	}
}
