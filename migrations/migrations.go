// Package migrations embeds the forward-only SQL that builds the ticketsift schema.
// A file's name starts with its version, and a released file is never edited.
package migrations

import "embed"

// Files holds the migrations, which run in name order.
//
//go:embed *.sql
var Files embed.FS
