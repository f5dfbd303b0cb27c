package core

import (
	"context"
	"time"
)

// Reviews is the port to a session's changes. It is safe for concurrent use. Each request
// holds a Work, whose At.Runner names the machine, and all that crosses it is plain, bounded data.
type Reviews interface {
	// Changes compares the files, untracked ones included, with the commit that they branched from.
	// It refuses with NotFound when there is nothing for Git to compare.
	Changes(ctx context.Context, request ChangesRequest) (Changes, error)
	// Check runs the workspace's check in the worktree, as confined as its worker. It may take
	// as long as CheckTimeout. A check that fails is no error.
	Check(ctx context.Context, work Work) (Checked, error)
	// Merge commits the changes and merges them into the base branch, or leaves that as it was.
	Merge(ctx context.Context, request CommitRequest) (Shipped, error)
	// Push commits the changes and sends their branch to the workspace's remote.
	Push(ctx context.Context, request PushRequest) (Shipped, error)
	// Behind compares the work's base with the workspace's remote, or else with what was last fetched.
	Behind(ctx context.Context, request BehindRequest) (Behind, error)
}

// Work says where a session's files are.
type Work struct {
	Workspace Workspace
	// At is the directory that was asked for, and the checkout's commit when the session began. It has no Repo.
	At Location
	// Worktree is nil for a session that works in the checkout itself. It then has only Changes and Behind.
	Worktree *Worktree
}

// The bounds of what Reviews does and returns.
const (
	MaxPatch     = 4 << 20
	MaxFiles     = 500
	CheckTimeout = 10 * time.Minute
)

// ChangesRequest asks for the changed files, and for the patch too if Patch is set.
type ChangesRequest struct {
	Work
	Patch bool
}

// Changes is how a session's files differ from where they began.
type Changes struct {
	Tally
	// Version names exactly these changes: the whole tree, and the commit that it is compared with.
	Version string `json:"version"`
	// From is that commit. Base is the branch that they would be merged into, if there is one.
	From string `json:"from"`
	Base string `json:"base,omitempty"`
	// List has the first MaxFiles of the files.
	List []FileChange `json:"list"`
	// Conflicts are the files that keep them from being merged into Base as it is now.
	Conflicts []string `json:"conflicts,omitempty"`
	// Nested are directories that were left out, because they are repositories of their own.
	Nested []string `json:"nested,omitempty"`
	// Written is when the latest of them was made, as far as the disk tells.
	Written Time `json:"written,omitempty"`
	// Patch has at most MaxPatch bytes. Cut says that there was more.
	Patch []byte `json:"patch,omitempty"`
	Cut   bool   `json:"cut,omitempty"`
}

// Tally counts changed files and lines.
type Tally struct {
	Files   int `json:"files"`
	Added   int `json:"added"`
	Removed int `json:"removed"`
}

// FileChange is one changed file.
type FileChange struct {
	Path string `json:"path"`
	// Kind is "new", "deleted", "renamed", "new mode" or empty. Was is a renamed file's earlier path.
	Kind    string `json:"kind,omitempty"`
	Was     string `json:"was,omitempty"`
	Added   int    `json:"added"`
	Removed int    `json:"removed"`
	// Opaque is set on a file that is binary, or too large for its lines to be shown.
	Opaque bool `json:"opaque,omitempty"`
}

// Checked is the result of a check.
type Checked struct {
	// Failure is empty when it passed, and else a few words such as "exit status 1".
	Failure string
	// Output is the end of what it wrote.
	Output string
}

// CommitRequest asks for one version of the changes to be taken.
type CommitRequest struct {
	Work
	Version string
	// Message is for the commits that have to be made.
	Message string
}

// PushRequest carries a token, so it must never be logged or stored.
type PushRequest struct {
	CommitRequest
	Token string
}

// BehindRequest may carry a token, so it must never be logged or stored.
type BehindRequest struct {
	Work
	Token string
}

// Shipped is how a merge or a push went. With Stale or Conflicts, nothing was done.
type Shipped struct {
	// Stale says that the changes are no longer the version that was asked for.
	Stale     bool
	Conflicts []string
	// Commit is where the base branch, or the pushed one, now stands.
	Commit string
	// Combined says that a merge's base had moved on, so its result is a tree that the worker never had.
	Combined bool
	// Carried counts the base's own commits that a push took along, because the remote lacked them.
	Carried int
}

// Behind says how many commits the remote's Branch has that the work's base, Commit, lacks.
type Behind struct {
	Branch  string `json:"branch"`
	Commit  string `json:"commit"`
	Commits int    `json:"commits"`
}

// Forge is the port to the service that hosts pull requests. It is safe for concurrent use.
type Forge interface {
	// Token returns what Git needs to reach a remote. It refuses a remote that is not the forge's own.
	Token(remote string) (Secret, error)
	// Propose returns the branch's open pull request. If it has none, it opens a draft.
	Propose(ctx context.Context, proposal Proposal) (Pull, error)
}

// Proposal is a pull request to be opened. All its strings are plain text.
type Proposal struct {
	Remote, Branch, Base string
	// Summary is the agent's last answer.
	Title, Summary string
	Requester      string
	Approvers      []string
	// Thread is the web address of the session's thread, or "".
	Thread  string
	Session SessionID
}

// Pull is a pull request.
type Pull struct {
	Number int    `json:"number"`
	URL    string `json:"url"`
}

// Shipping is what is known of a session's changes, and of their way to being merged.
type Shipping struct {
	// Changes is as of the latest look at them.
	Changes  Tally     `json:"changes,omitzero"`
	Behind   Behind    `json:"behind,omitzero"`
	Overlaps []Overlap `json:"overlaps,omitempty"`
	Pull     Pull      `json:"pull,omitzero"`
	// MergedInto and MergedAs are the branch and the commit of its latest merge.
	MergedInto string `json:"mergedInto,omitempty"`
	MergedAs   string `json:"mergedAs,omitempty"`
}

// Overlap is another session that changes some of the same files.
type Overlap struct {
	Session SessionID `json:"session"`
	Files   int       `json:"files"`
	// First has the first few of them.
	First []string `json:"first"`
}

// Review is the part of a session's way to being merged that no caller sees.
type Review struct {
	// Start is the checkout's commit when the session began, and From the one that its changes were last compared with.
	Start string `json:"start,omitempty"`
	From  string `json:"from,omitempty"`
	// Seen is the end of the latest turn whose changes have been looked at.
	Seen Time `json:"seen,omitempty"`
	// Paths are the files of that look, at most MaxFiles.
	Paths []string `json:"paths,omitempty"`
	// Shown is the version that the thread saw last, and Pushed the one that the pull request has.
	Shown  string `json:"shown,omitempty"`
	Pushed string `json:"pushed,omitempty"`
	// Passed names the version and the command of the latest check, if it passed. If not, Failure is its output.
	Passed  string   `json:"passed,omitempty"`
	Failure string   `json:"failure,omitempty"`
	Ballots []Ballot `json:"ballots,omitempty"`
}

// Ballot is one person's approval of one step, such as "merge", for one version of the changes.
type Ballot struct {
	Step    string `json:"step"`
	Version string `json:"version"`
	By      Person `json:"by"`
	At      Time   `json:"at"`
}

// Report tells a thread about a session's changes.
type Report struct {
	Notice
	Changes *Changes `json:"changes,omitempty"`
	// Conflicts names files that cannot be merged.
	Conflicts []string `json:"conflicts,omitempty"`
	Pull      Pull     `json:"pull,omitzero"`
}

// About makes the report news for a session's thread.
func (r Report) About(s Snapshot) News {
	return News{Key: NewID[string]("ship-"), Kind: ReportNews, Place: Place{Conversation: s.Conversation}, Session: s.ID, Report: &r}
}
