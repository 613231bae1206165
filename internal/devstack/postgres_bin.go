package devstack

import (
	"context"
	"errors"
	"io"
	"path/filepath"
)

func postgresBin(_ context.Context, _ string, _ io.Writer) (string, error) {
	found, _ := filepath.Glob("/usr/lib/postgresql/*/bin/initdb")
	if len(found) == 0 {
		return "", errors.New("Postgres is not installed")
	}
	return filepath.Dir(found[len(found)-1]), nil
}
