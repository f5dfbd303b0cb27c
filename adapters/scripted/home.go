package scripted

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
)

// The selectors of the models that WriteHome sets up.
const (
	Big   = "sim/big"              // the default: thinks, sees images, $3 in and $15 out
	Small = "sim/small"            // $0.25 in and $1.25 out
	Free  = "sim/vendor/tiny:free" // costs nothing
)

const models = `providers:
  sim:
    baseUrl: %q
    api: openai-completions
    apiKey: scripted
    models:
      - id: big
        name: Sim Big
        reasoning: true
        input: [text, image]
        contextWindow: 200000
        maxTokens: 8192
        cost: {input: 3, output: 15, cacheRead: 0.3, cacheWrite: 3.75}
      - id: small
        name: Sim Small
        reasoning: false
        input: [text]
        contextWindow: 128000
        maxTokens: 8192
        cost: {input: 0.25, output: 1.25, cacheRead: 0.03, cacheWrite: 0.3}
      - id: "vendor/tiny:free"
        name: Sim Tiny
        reasoning: false
        input: [text]
        contextWindow: 64000
        maxTokens: 4096
        cost: {input: 0, output: 0, cacheRead: 0, cacheWrite: 0}
`

// The disabled providers are those that omp would probe at start with no key.
const config = `modelRoles: {default: ` + Big + `}
disabledProviders: [ollama, llama.cpp, lm-studio, alibaba-coding-plan, charm-hyper, commandcode, kilo, venice, zenmux]
`

// WriteHome sets up home so that an omp run with it as HOME uses the server at url,
// such as "http://127.0.0.1:4000". It replaces omp's models.yml and config.yml there.
func WriteHome(home, url string) error {
	dir := filepath.Join(home, ".omp", "agent")
	if err := os.MkdirAll(dir, 0o700); err != nil {
		return err
	}
	return errors.Join(
		os.WriteFile(filepath.Join(dir, "models.yml"), fmt.Appendf(nil, models, url+"/v1"), 0o600),
		os.WriteFile(filepath.Join(dir, "config.yml"), []byte(config), 0o600),
	)
}
