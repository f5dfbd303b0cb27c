package omp

import (
	"bufio"
	"bytes"
	"cmp"
	"encoding/json"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"syscall"

	"github.com/tidwall/gjson"

	"ompbot/core"
)

var (
	errNoSession    = core.Errorf(core.NotFound, "That session's file has gone, so it cannot be resumed. Start a new session.")
	errOtherSession = core.Errorf(core.Conflict, "That session's file is damaged or holds another session, so it cannot be resumed. Start a new session.")
)

// reopen returns the session that omp is to be given.
func (e *Engine) reopen(stored core.Stored, p place) (_ *core.Stored, err error) {
	if e.box != nil && filepath.Dir(stored.File) != p.session {
		if stored, err = copySession(stored, p.session); err != nil {
			return nil, err
		}
	}
	return &stored, prepareResume(stored, p.work)
}

// openSession follows no link that a worker has left in its file's place.
func openSession(path string) (*os.File, error) {
	file, err := os.OpenFile(path, os.O_RDONLY|syscall.O_NONBLOCK|syscall.O_NOFOLLOW, 0)
	if err != nil || !filepath.IsAbs(path) {
		file.Close()
		return nil, errNoSession
	}
	return file, nil
}

// prepareResume makes sure that omp will open the session, and in dir. Given a missing file,
// omp would start an empty session. It also works wherever the file's header says,
// whatever its flags say, so a header that names another directory is rewritten.
func prepareResume(stored core.Stored, dir string) error {
	file, err := openSession(stored.File)
	if err != nil {
		return err
	}
	defer file.Close()

	rest := bufio.NewReaderSize(file, 64<<10)
	var title []byte
	header, _ := rest.ReadSlice('\n')
	if gjson.GetBytes(header, "type").Str == "title" {
		title = bytes.Clone(header)
		header, _ = rest.ReadSlice('\n')
	}
	var fields map[string]json.RawMessage
	if json.Unmarshal(header, &fields) != nil || stringOf(fields["type"]) != "session" || stringOf(fields["id"]) != string(stored.ID) {
		return errOtherSession
	}
	cwd := gjson.GetBytes(header, "cwd")
	if cwd.Index == 0 || cwd.Str != stringOf(fields["cwd"]) {
		return errOtherSession
	}
	if sameDir(cwd.Str, dir) {
		return nil
	}
	quoted, _ := json.Marshal(dir)
	head := bytes.Join([][]byte{title, header[:cwd.Index], quoted, header[cwd.Index+len(cwd.Raw):]}, nil)
	if err := replaceFile(stored.File, io.MultiReader(bytes.NewReader(head), rest)); err != nil {
		return fmt.Errorf("move the session to its new directory: %w", err)
	}
	return nil
}

func sameDir(a, b string) bool {
	first, errA := os.Stat(a)
	second, errB := os.Stat(b)
	return errA == nil && errB == nil && filepath.IsAbs(a) && os.SameFile(first, second)
}

// replaceFile leaves either the old content or the new, even after a crash.
func replaceFile(path string, content io.Reader) error {
	temp, err := os.CreateTemp(filepath.Dir(path), ".moving-")
	if err != nil {
		return err
	}
	defer os.Remove(temp.Name())
	_, err = io.Copy(temp, content)
	if err = cmp.Or(err, temp.Sync(), temp.Close()); err != nil {
		return err
	}
	return os.Rename(temp.Name(), path)
}
