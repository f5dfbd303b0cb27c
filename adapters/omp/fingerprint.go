package omp

import (
	"crypto/sha256"
	"encoding/hex"
	"fmt"
	"io"
	"io/fs"
	"path/filepath"
	"strings"

	"ompbot/adapters/harness"
)

// operatorFiles are relative to the agent directory.
const operatorFiles = "config.yml config.yaml settings.json models.yml models.yaml models.json .env ../.env"

// instructionPaths are what omp reads as it starts, in its directory and those above.
const instructionPaths = `AGENTS.md CLAUDE.md GEMINI.md .cursorrules .clinerules .windsurfrules
	.omp/config.yml .omp/settings.json .omp/SYSTEM.md .omp/APPEND_SYSTEM.md .omp/agents
	.agent .agents .claude/settings.json .cursor/rules .windsurf/rules .gemini/GEMINI.md .gemini/settings.json
	.github/copilot-instructions.md .github/instructions .github/skills .opencode/skills opencode.json`

// maxWalk bounds the look into a directory of rules or skills.
const maxWalk = 300

// Fingerprint implements core.Engine.
func (e *Engine) Fingerprint(dir string) (string, error) {
	stamp, err := e.stamp()
	if err != nil {
		return "", err
	}
	sum := sha256.New()
	fmt.Fprint(sum, stamp)
	for _, name := range []string{"SYSTEM.md", "APPEND_SYSTEM.md", "agents"} {
		describeTree(sum, filepath.Join(e.operator.AgentDir, name))
	}
	for last := ""; dir != last; last, dir = dir, filepath.Dir(dir) {
		for name := range strings.FieldsSeq(instructionPaths) {
			describeTree(sum, filepath.Join(dir, name))
		}
	}
	return hex.EncodeToString(sum.Sum(nil)[:16]), nil
}

// stamp changes with omp itself and with the operator's own configuration of it.
func (e *Engine) stamp() (string, error) {
	program, err := e.program()
	if err != nil {
		return "", err
	}
	var stamp strings.Builder
	harness.DescribeFile(&stamp, program)
	harness.DescribeFile(&stamp, filepath.Join(e.operator.Home, ".env"))
	for name := range strings.FieldsSeq(operatorFiles) {
		harness.DescribeFile(&stamp, filepath.Join(e.operator.AgentDir, name))
	}
	return stamp.String(), nil
}

func describeTree(w io.Writer, root string) {
	seen := 0
	_ = filepath.WalkDir(root, func(path string, _ fs.DirEntry, err error) error {
		if seen++; err != nil || seen > maxWalk {
			return fs.SkipAll
		}
		harness.DescribeFile(w, path)
		return nil
	})
}
