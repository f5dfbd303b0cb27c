package core

import (
	"context"
	"slices"
)

// ApprovalMode says which tool calls wait for a person.
type ApprovalMode string

// The approval modes.
const (
	AskAlways ApprovalMode = "always-ask" // ask before writes and commands
	AskToRun  ApprovalMode = "write"      // ask before commands
	AskNever  ApprovalMode = "yolo"
	Inherit   ApprovalMode = "inherit" // the operator's own setting in the engine
)

// ApprovalModes lists the modes from the strictest. Inherit is last because it could be any.
var ApprovalModes = []ApprovalMode{AskAlways, AskToRun, AskNever, Inherit}

// Looser reports whether m could run something unasked that other would ask about.
func (m ApprovalMode) Looser(other ApprovalMode) bool {
	if other == Inherit {
		return m != AskAlways && m != Inherit
	}
	return other != AskNever && slices.Index(ApprovalModes, m) > slices.Index(ApprovalModes, other)
}

// ThinkingLevels lists the levels of reasoning effort that a worker can be given.
var ThinkingLevels = []string{"off", "minimal", "low", "medium", "high", "xhigh", "max", "auto"}

// Workspace is a directory that workers may be started in, and the rules there.
type Workspace struct {
	Name string
	// Path is absolute. It is empty on a bot whose workers run on runners.
	Path string
	// Channels are the channel ids that may use it. None means all.
	Channels []string
	// Engine names the agent that works there unless a start names another.
	Engine string
	Model  string
	Mode   ApprovalMode
	// Isolate is nil when the config leaves it unsaid.
	Isolate *bool
	// Web lets workers read URLs and search.
	Web bool
	// Setup is a shell command to run in each new worktree.
	Setup string
	// Copy lists ignored files and directories, as patterns relative to Path,
	// to copy into each new worktree.
	Copy []string
	// Allow and Deny are the leading words of commands that are decided without a
	// person: the workspace's own rules and the global ones.
	Allow, Deny []string
	// Paths are what its workers may use in the sandbox, beside their own.
	Paths Paths
	// Check is a shell command that must pass before a merge or a pull request.
	Check string
	// Remote is the address that pull requests are pushed to. It may be empty.
	Remote string
}

// OpenTo reports whether a conversation may use it. The local one is the operator's own.
func (w Workspace) OpenTo(in Conversation) bool {
	return in.Channel() == LocalChannel || len(w.Channels) == 0 || slices.Contains(w.Channels, in.Channel())
}

// Paths are parts of a machine's file system. What may be written may be read.
type Paths struct {
	Read, Write []string
	// Programs, if set, is a directory that goes first on PATH.
	Programs string
}

// Location is a directory that was checked to lie inside a workspace.
type Location struct {
	// Runner names the machine, and is empty for the bot's own.
	Runner string
	// Dir is absolute, with no symbolic links.
	Dir string
	// Repo is the root of the Git checkout that holds Dir, or "" outside one.
	Repo string
	// Head is that checkout's commit, or "" when it has none.
	Head string
}

// Worktree is a managed Git worktree with a branch of its own.
type Worktree struct {
	Path   string `json:"path"`
	Branch string `json:"branch"`
	// Base is the short id of the commit that it started from.
	Base string `json:"base"`
	// Repo is the root of the main checkout.
	Repo string `json:"repo"`
	// Runner names the machine, and is empty for the bot's own.
	Runner string `json:"runner,omitempty"`
	// Cleanup is set once the worktree has been released.
	*Cleanup
}

// Tip is what to merge in order to take its commits.
func (w Worktree) Tip() string {
	if w.Cleanup != nil && w.Head != "" {
		return w.Head
	}
	return w.Branch
}

// Cleanup is what releasing a worktree found. A nil count could not be learnt.
type Cleanup struct {
	Kept    bool `json:"kept"`
	Dirty   *int `json:"dirty"`
	Commits *int `json:"commits"`
	// Head is Git's name for the worktree's commit, if the worker has left its branch and gone on from there.
	Head string `json:"head,omitempty"`
}

// Checkouts is the port to the workspaces' files. It is safe for concurrent use.
type Checkouts interface {
	// Locate resolves path, which is empty, relative to the workspace or absolute.
	// It refuses what is missing, is not a directory or leads out of the workspace.
	Locate(ctx context.Context, ws Workspace, path string) (Location, error)
	// Create makes a worktree from at.Head and runs the workspace's set-up in it.
	// After a failure nothing is left.
	Create(ctx context.Context, ws Workspace, at Location, id SessionID) (Worktree, error)
	// Paths returns what a worker needs in order to work and commit there, or in the worktree if one is given.
	Paths(ws Workspace, at Location, tree *Worktree) (Paths, error)
	// Exists reports whether the worktree is still there and known to its repository.
	Exists(ctx context.Context, tree Worktree) bool
	// Release removes the worktree and its branch only if it is certain that they hold
	// no work: no changes since set-up, and no commits that the main checkout lacks.
	Release(ctx context.Context, tree Worktree) Cleanup
	// Worktrees lists the managed worktrees that are on disk, by the id that they were made for.
	Worktrees(ctx context.Context) (map[SessionID]Worktree, error)
}
