package git

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"strings"

	"ompbot/adapters/sandbox"
	"ompbot/core"
)

const (
	privateSuffix = ".git"
	recordName    = "worktree.json"
)

// An id becomes a file's name and a part of a branch's.
var validID = regexp.MustCompile(`^\w[\w-]{0,63}$`)

// A tree is our own record of a worktree. It is kept in the private Git directory, beside it.
type tree struct {
	path string
	// scratch is set when this stands for a checkout, not a worktree. It is its private Git directory.
	scratch string
	Repo    repository `json:"repo"`
	// GitDir is the worktree's directory in the repository.
	GitDir string `json:"gitDir"`
	// Base is the commit that it was made from, and Start its commit after set-up.
	Base  string `json:"base"`
	Start string `json:"start"`
	// Onto is the branch that the checkout was on, if any, and Pushed the commit last sent to the remote.
	Onto   string `json:"onto"`
	Pushed string `json:"pushed"`
	// Made and Staged are the changes that set-up left, as fingerprints by path.
	Made   map[string]string `json:"made"`
	Staged map[string]string `json:"staged"`
	// InUse is false until set-up has ended, and again once removal has begun.
	InUse bool `json:"inUse"`
}

func (t *tree) private() string { return cmp.Or(t.scratch, t.path+privateSuffix) }

func (t *tree) branch() string { return "ompbot/" + filepath.Base(t.path) + "/work" }

func (t *tree) public() core.Worktree {
	return core.Worktree{Path: t.path, Branch: t.branch(), Base: t.Base[:7], Repo: t.Repo.Root}
}

// save replaces the record in one step.
func (t *tree) save() error {
	data, err := json.Marshal(t)
	if err != nil {
		return err
	}
	file := filepath.Join(t.private(), recordName)
	if err := os.WriteFile(file+".new", data, 0o600); err != nil {
		return err
	}
	return os.Rename(file+".new", file)
}

// load reads the record of a worktree, which must be one of ours.
func (c *Checkouts) load(path string) (*tree, error) {
	if dir, err := filepath.EvalSymlinks(c.options.Dir); err != nil || filepath.Dir(path) != dir || !validID.MatchString(filepath.Base(path)) {
		return nil, fs.ErrNotExist
	}
	t := &tree{path: path}
	data, err := os.ReadFile(filepath.Join(t.private(), recordName))
	if err != nil {
		return nil, err
	}
	if err := json.Unmarshal(data, t); err != nil || !commitID.MatchString(t.Base) {
		return nil, fs.ErrInvalid
	}
	return t, nil
}

// fileSettings are those of a repository's settings that say what counts as a changed file. None can name a program.
const fileSettings = `^core\.(autocrlf|eol|filemode|ignorecase|precomposeunicode)$`

var plainSetting = regexp.MustCompile(`(?m)^core\.(\w+) (\w+)$`)

// initPrivate writes the least that Git takes for a repository, and for seeing files as its users do.
func (c *Checkouts) initPrivate(ctx context.Context, t *tree) error {
	config := "[core]\nrepositoryformatversion = 0\n"
	if len(t.Base) == 64 {
		config = "[extensions]\nobjectformat = sha256\n[core]\nrepositoryformatversion = 1\n"
	}
	settings, _ := c.refs(t.Repo.GitDir).run(ctx, "config", "--get-regexp", fileSettings) // it fails if there are none
	for _, setting := range plainSetting.FindAllStringSubmatch(settings, -1) {
		if setting[1] != "filemode" || t.scratch != "" { // we have filled a worktree ourselves, so its modes are right
			config += setting[1] + " = " + setting[2] + "\n"
		}
	}
	return errors.Join(
		os.Mkdir(filepath.Join(t.private(), "refs"), 0o700),
		os.WriteFile(filepath.Join(t.private(), "HEAD"), []byte(t.Base+"\n"), 0o600),
		os.WriteFile(filepath.Join(t.private(), "config"), []byte(config), 0o600),
		os.Symlink(filepath.Join(t.Repo.Common, "shallow"), filepath.Join(t.private(), "shallow")),
	)
}

// files runs Git on the worktree's files, with our own index and no settings but ours.
func (c *Checkouts) files(t *tree) command {
	return c.objects(t, t.path)
}

// theirIndex is files with the index of whoever works there, in place of ours.
func (c *Checkouts) theirIndex(t *tree) command {
	return c.files(t).with("GIT_INDEX_FILE=" + filepath.Join(t.GitDir, "index"))
}

func (c *Checkouts) objects(t *tree, workTree string) command {
	git := c.git(t.private(), workTree)
	if t.scratch != "" {
		git.paths = core.Paths{Write: []string{t.scratch}}
		return git.reading(workTree, t.Repo.Common)
	}
	objects := filepath.Join(t.Repo.Common, "objects")
	return git.reading(t.Repo.Common).writing(objects).with("GIT_OBJECT_DIRECTORY=" + objects)
}

// history runs Git on commits alone. It sees no .gitattributes, with which a worker could hide a file's lines.
func (c *Checkouts) history(t *tree) command {
	return c.objects(t, t.private()).with("GIT_INDEX_FILE=" + filepath.Join(t.private(), "none"))
}

// borrow makes a private Git directory for a checkout, which commands then only read.
// Call done to remove it, with whatever objects were made.
func (c *Checkouts) borrow(ctx context.Context, repo repository, head string) (t *tree, done func(), err error) {
	dir, err := os.MkdirTemp("", "ompbot-git-")
	if err != nil {
		return nil, nil, err
	}
	done = func() { _ = os.RemoveAll(dir) }
	t = &tree{path: repo.Root, Repo: repo, GitDir: repo.GitDir, Base: head}
	if t.scratch, err = filepath.EvalSymlinks(dir); err == nil {
		info := filepath.Join(dir, "objects", "info")
		err = errors.Join(c.initPrivate(ctx, t), os.MkdirAll(info, 0o700),
			os.WriteFile(filepath.Join(info, "alternates"), []byte(filepath.Join(repo.Common, "objects")+"\n"), 0o600))
	}
	if err != nil {
		done()
	}
	return t, done, err
}

// Exists reports whether the worktree and its repository still name each other.
func (c *Checkouts) Exists(_ context.Context, worktree core.Worktree) bool {
	t, err := c.load(worktree.Path)
	return err == nil && t.InUse && isLinked(t.path, t.GitDir)
}

// Worktrees lists what is on disk. That includes what a killed bot left half made, which
// Release removes, but not what is being made now. It clears what never came to have a record.
func (c *Checkouts) Worktrees(ctx context.Context) (map[core.SessionID]core.Worktree, error) {
	trees := map[core.SessionID]core.Worktree{}
	dir, err := filepath.EvalSymlinks(c.options.Dir)
	if errors.Is(err, fs.ErrNotExist) {
		return trees, nil
	}
	entries, err := os.ReadDir(dir)
	if err != nil {
		return nil, fmt.Errorf("list worktrees: %w", err)
	}
	for _, entry := range entries {
		id, isPrivate := strings.CutSuffix(entry.Name(), privateSuffix)
		if !isPrivate {
			continue
		}
		path := filepath.Join(dir, id)
		t, err := c.load(path)
		if errors.Is(err, fs.ErrNotExist) && validID.MatchString(id) && !c.locks.IsHeld(path) && !exists(path) {
			_ = sandbox.Clear(path + privateSuffix) // the bot was killed before it wrote the record, or after it removed it
		}
		if err == nil && (t.InUse && exists(t.path) || !t.InUse && !c.locks.IsHeld(t.path)) {
			trees[core.SessionID(id)] = t.public()
		}
	}
	return trees, ctx.Err()
}
