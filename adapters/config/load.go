package config

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"unicode/utf8"

	"go.yaml.in/yaml/v4"

	"ompbot/core"
)

const sizeLimit = 1 << 20

// Error is all that is wrong with a file.
type Error struct {
	File     string
	Mistakes []Mistake
}

// Mistake is one thing to fix.
type Mistake struct {
	Line int
	// Key is a path such as "slack.bot_token", or "" for the file as a whole.
	Key string
	// Problem names the cause and the fix.
	Problem string
}

// Error has a line for each mistake, in the form that editors can jump to.
func (e *Error) Error() string {
	lines := make([]string, len(e.Mistakes))
	for i, m := range e.Mistakes {
		if m.Key != "" {
			m.Key += ": "
		}
		lines[i] = fmt.Sprintf("%s:%d: %s%s", e.File, m.Line, m.Key, m.Problem)
	}
	return strings.Join(lines, "\n")
}

// Load reads a config file; getenv is like os.LookupEnv. Mistakes in it come as an *Error.
func Load(path string, getenv func(string) (string, bool)) (Config, error) {
	return load(path, getenv, func(Mistake) bool { return false })
}

// DataDir reads that key alone, so the variables that hold the tokens need not be set.
func DataDir(path string, getenv func(string) (string, bool)) (string, error) {
	config, err := load(path, getenv, func(m Mistake) bool { return m.Key != "" && m.Key != "data_dir" })
	return config.DataDir, err
}

func load(path string, getenv func(string) (string, bool), ignore func(Mistake) bool) (Config, error) {
	text, err := readFile(path)
	if err != nil {
		return Config{}, err
	}
	file, err := filepath.Abs(path)
	if err != nil {
		return Config{}, fmt.Errorf("find the config file: %w", err)
	}
	config, mistakes := parse(text, file, getenv)
	if mistakes = slices.DeleteFunc(mistakes, ignore); len(mistakes) > 0 {
		slices.SortStableFunc(mistakes, func(a, b Mistake) int { return cmp.Compare(a.Line, b.Line) })
		return Config{}, &Error{File: path, Mistakes: mistakes}
	}
	return config, nil
}

func readFile(path string) ([]byte, error) {
	var text []byte
	file, err := os.Open(path)
	if err == nil {
		defer file.Close()
		text, err = io.ReadAll(io.LimitReader(file, sizeLimit+1))
	}
	switch {
	case errors.Is(err, fs.ErrNotExist):
		return nil, core.Errorf(core.NotFound, "There is no config file at %s. Check the path, or start from `config.example.yaml`.", path)
	case err != nil:
		return nil, core.Errorf(core.Invalid, "The config file cannot be read (%v). Check its path and permissions.", err)
	case len(text) > sizeLimit:
		return nil, core.Errorf(core.Invalid, "%s is larger than 1 MiB, so it is no config file. Check the path.", path)
	}
	return text, nil
}

func parse(text []byte, file string, getenv func(string) (string, bool)) (Config, []Mistake) {
	// Text that is pasted from a web page has no-break spaces, which YAML takes for letters.
	text = bytes.ReplaceAll(text, []byte("\u00a0"), []byte(" "))
	r := &reader{config: defaults(getenv), dir: filepath.Dir(file), getenv: getenv, tokens: map[string]string{}, tokenVariables: map[string]string{}}
	r.config.File = file
	decoder := yaml.NewDecoder(bytes.NewReader(text))
	for seen := false; ; {
		var document yaml.Node
		switch err := decoder.Decode(&document); {
		case errors.Is(err, io.EOF):
			r.finish()
			return r.config, r.mistakes
		case err != nil:
			return Config{}, append(r.mistakes, syntaxMistake(text, err))
		case len(document.Content) == 0 || r.at(document.Content[0], "").isNull():
		case seen:
			r.at(&document, "").fail("A second YAML document starts here. Remove the `---`.")
		default:
			seen = true
			r.at(document.Content[0], "").fields(r.keys())
		}
	}
}

// syntaxMistake explains why the text is not YAML, by the usual causes where one is in sight.
func syntaxMistake(text []byte, err error) Mistake {
	cause, ok := errors.AsType[*yaml.LoadError](err)
	if !ok {
		return Mistake{Line: 1, Problem: "This is not valid YAML. Start from `config.example.yaml`."}
	}
	lines := strings.Split(string(text), "\n")
	if cause.Stage == yaml.ReaderStage {
		bad := slices.IndexFunc(lines, func(line string) bool { return !utf8.ValidString(line) || strings.ContainsFunc(line, isBinary) })
		return Mistake{Line: max(bad, 0) + 1, Problem: "This is not plain UTF-8 text. Save the file as UTF-8, without control characters."}
	}
	number := min(max(cause.Mark.Line, 1), len(lines))
	if opened := cause.ContextMark.Line; opened > 0 && opened < number && !strings.Contains(cause.ContextMsg, "block") && !strings.Contains(cause.Message, "tab") {
		number = opened // a quote, bracket or key that was never finished
	}
	line, _, _ := strings.Cut(lines[number-1], " #")
	problem := fmt.Sprintf("This is not valid YAML (%s). Check the indentation, quotes and brackets here and on the line above.", cause.Message)
	switch indent := line[:len(line)-len(strings.TrimLeft(line, " \t"))]; {
	case strings.Contains(indent, "\t"):
		problem = "This line is indented with a tab. YAML takes only spaces."
	case strings.HasPrefix(line, "```"):
		problem = "This is a Markdown code fence. Remove both fence lines."
	case strings.ContainsAny(line, curlyQuotes):
		problem = straightenQuotes
	case strings.Count(line, "${") > strings.Count(line, `"${`) && strings.ContainsAny(strings.ReplaceAll(line, "${", ""), "{["):
		problem = "Inside `{ }` or `[ ]`, a variable needs quotes: \"${NAME}\"."
	case cause.Stage != yaml.ScannerStage && cause.Stage != yaml.ParserStage: // these messages quote the text
		problem = "A value that starts with `*`, `&` or `!` means something else in YAML. Put it in quotes."
	case strings.Contains(cause.Message, "cannot start any token"):
		problem = "A value that starts with `@`, `%` or a backtick needs quotes. People and channels are named by id."
	}
	return Mistake{Line: number, Problem: problem}
}

func isBinary(r rune) bool { return r < ' ' && r != '\t' && r != '\r' }
