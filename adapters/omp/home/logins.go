package home

import (
	"context"
	"database/sql"
	"fmt"
	"net/url"
	"os"
	"path/filepath"
	"strings"

	"github.com/tidwall/gjson"
	_ "modernc.org/sqlite" // omp keeps its logins in SQLite

	"ompbot/core"
)

// forTools reports whether a login is for one of the operator's MCP servers, which workers do not get.
func forTools(provider string) bool { return strings.HasPrefix(provider, "mcp_oauth") }

// Logins returns the secrets of the provider logins that omp has stored. It is quick.
func (o Operator) Logins(ctx context.Context) (secrets []core.Secret, err error) {
	file := filepath.Join(o.AgentDir, "agent.db")
	if _, err := os.Stat(file); err != nil {
		return nil, nil
	}
	db, err := sql.Open("sqlite", (&url.URL{Scheme: "file", Path: file, RawQuery: "mode=ro&_pragma=busy_timeout(5000)"}).String())
	if err != nil {
		return nil, err
	}
	defer db.Close()
	rows, err := db.QueryContext(ctx, `SELECT provider, data FROM auth_credentials WHERE disabled_cause IS NULL`)
	if err != nil {
		return nil, fmt.Errorf("read omp's logins: %w", err)
	}
	defer rows.Close()
	for rows.Next() {
		var provider, data string
		if err := rows.Scan(&provider, &data); err != nil {
			return nil, err
		}
		if !forTools(provider) {
			secrets = append(secrets, core.NewSecret(gjson.Get(data, "key").Str), core.NewSecret(gjson.Get(data, "access").Str))
		}
	}
	return secrets, rows.Err()
}
