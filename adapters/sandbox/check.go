package sandbox

import (
	"fmt"
	"os"
	"path/filepath"

	"ompbot/adapters/process"
)

// Exposed names the secrets that lie inside a workspace, where no sandbox could keep them from its workers.
func Exposed(options Options) (problems []error) {
	home := process.Getenv(options.Env, "HOME")
	for _, ws := range options.Workspaces {
		root := resolve(ws.Path)
		switch {
		case ws.Path == "":
			continue
		case home != "" && within(root, resolve(home)):
			problems = append(problems, fmt.Errorf(
				"The workspace %s holds your home directory, so its workers could read your keys. Use a project's own directory.", ws.Name))
			continue
		case within(root, resolve(options.DataDir)):
			problems = append(problems, fmt.Errorf(
				"The data directory is inside the workspace %s, so its workers could read every conversation. Move `data_dir` out of %s.", ws.Name, root))
		}
		if options.Config != "" && within(root, resolve(options.Config)) {
			problems = append(problems, fmt.Errorf(
				"%s is inside the workspace %s, so its workers could change who may approve their calls. Move it out of %s.", options.Config, ws.Name, root))
		}
		for _, secret := range options.Secrets {
			if within(root, resolve(secret)) {
				problems = append(problems, fmt.Errorf(
					"%s is inside the workspace %s, so its workers could read the secrets in it. Move it out of %s.", secret, ws.Name, root))
			}
		}
	}
	return problems
}

// Beside returns a config file and the environment files that are kept next to it.
func Beside(config string) []string {
	if config == "" {
		return nil
	}
	files := []string{config}
	entries, _ := os.ReadDir(filepath.Dir(config))
	for _, entry := range entries {
		if named, _ := filepath.Match("*env*", entry.Name()); named && !entry.IsDir() {
			files = append(files, filepath.Join(filepath.Dir(config), entry.Name()))
		}
	}
	return files
}
