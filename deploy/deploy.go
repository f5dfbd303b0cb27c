// Package deploy holds the files that ompbot is deployed with, so that tests use the very same.
package deploy

import _ "embed"

// NATS is the server's config.
//
//go:embed nats.conf
var NATS string
