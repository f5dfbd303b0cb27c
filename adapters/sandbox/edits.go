package sandbox

import (
	"os"
	"path/filepath"
	"slices"
	"strings"
)

// agentFiles are the settings and instructions whose names do not start with a dot.
var agentFiles = []string{"agents.md", "agents.override.md", "claude.md", "claude.local.md", "gemini.md", "opencode.json", "opencode.jsonc", "bunfig.toml"}

// Ordinary reports whether path, which may be relative to dir, leads to a file in dir that is neither
// Git's nor an agent's. Tools keep theirs under names that start with a dot, so none of those is ordinary.
func Ordinary(dir, path string) bool {
	// Agents give these characters meanings of their own, and ".." after a link is not what it looks like.
	if path == "" || strings.ContainsAny(path, ":\\\n") || strings.IndexAny(path, "~@'\" ") == 0 || slices.Contains(strings.Split(path, "/"), "..") {
		return false
	}
	if !filepath.IsAbs(path) {
		path = filepath.Join(dir, path)
	}
	dir = resolve(dir)
	inside, err := filepath.Rel(dir, resolve(path))
	if err != nil || !filepath.IsLocal(inside) {
		return false
	}
	for name := range strings.SplitSeq(inside, "/") {
		dir = filepath.Join(dir, name)
		_, notLink := os.Readlink(dir) // one that is left leads to nothing yet, and writing would follow it
		if name = strings.ToLower(strings.TrimSpace(name)); notLink == nil || strings.HasPrefix(name, ".") || slices.Contains(agentFiles, name) {
			return false
		}
	}
	return true
}
