package devstack

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"

	embedded "github.com/fergusstrange/embedded-postgres"

	"ticketsift/internal/devstack/proc"
)

const (
	oldestPostgres = 14
	// The release that downloadPostgres fetches, and its major version.
	downloadRelease = embedded.V17
	downloadMajor   = 17
)

// postgresPlaces are where Debian, RHEL, Homebrew and Postgres.app keep the server, off PATH.
var postgresPlaces = []string{
	"/usr/lib/postgresql/*/bin",
	"/usr/pgsql-*/bin",
	"/opt/homebrew/opt/postgresql*/bin",
	"/usr/local/opt/postgresql*/bin",
	"/home/linuxbrew/.linuxbrew/opt/postgresql*/bin",
	"/Applications/Postgres.app/Contents/Versions/*/bin",
}

var postgresVersion = regexp.MustCompile(`\(PostgreSQL\) (\d+)`)

// postgresBin returns a directory with initdb and postgres of the wanted major
// version, or of any recent one if want is 0.
func postgresBin(ctx context.Context, want int, progress io.Writer) (string, error) {
	dirs := filepath.SplitList(os.Getenv("PATH"))
	for _, place := range postgresPlaces {
		found, _ := filepath.Glob(place) // fails only for a malformed pattern
		slices.Reverse(found)
		dirs = append(dirs, found...)
	}
	for _, dir := range dirs {
		if !filepath.IsAbs(dir) || !exists(filepath.Join(dir, "initdb")) {
			continue
		}
		if major, err := postgresMajor(ctx, dir); err == nil && (major == want || want == 0 && major >= oldestPostgres) {
			return dir, nil
		}
	}
	if err := ctx.Err(); err != nil {
		return "", err
	}
	if want != 0 && want != downloadMajor {
		return "", fmt.Errorf("the data was made by Postgres %d, which is not installed: install it, or choose another directory", want)
	}
	dir, err := downloadPostgres(ctx, progress)
	if err == nil {
		_, err = postgresMajor(ctx, dir)
	}
	if err != nil {
		return "", fmt.Errorf("it is not installed, and the download failed: %w\nInstall it with `sudo apt-get install postgresql` or `brew install postgresql@%d`", err, downloadMajor)
	}
	return dir, nil
}

// postgresMajor asks as the account that will run the server, so it also
// rules out a copy that only root can reach.
func postgresMajor(ctx context.Context, dir string) (int, error) {
	cmd := exec.CommandContext(ctx, filepath.Join(dir, "postgres"), "--version")
	if err := proc.DropRoot(cmd); err != nil {
		return 0, err
	}
	out, err := cmd.CombinedOutput()
	match := postgresVersion.FindSubmatch(out)
	if match == nil {
		return 0, errors.Join(err, fmt.Errorf("%s printed %q", cmd, out))
	}
	return strconv.Atoi(string(match[1]))
}

func downloadPostgres(ctx context.Context, progress io.Writer) (string, error) {
	dir, err := cacheDir("postgres-" + string(downloadRelease))
	if err != nil {
		return "", err
	}
	if os.Geteuid() == 0 {
		// Root's own cache is closed to the account that runs the server.
		dir = filepath.Join("/var/cache/ticketsift", filepath.Base(dir))
	}
	return filepath.Join(dir, "bin"), makeOnce(ctx, dir, func() error {
		fmt.Fprintf(progress, "Downloading Postgres %s to %s (first run only)\n", downloadRelease, dir)
		done := make(chan error, 1)
		go func() { done <- unpackPostgres(dir) }() // the library takes no context
		select {
		case err := <-done:
			return err
		case <-ctx.Done():
			return ctx.Err()
		}
	})
}

func unpackPostgres(dir string) error {
	draft := dir + ".download"
	if err := os.RemoveAll(draft); err != nil {
		return err
	}
	unpacked, finished := filepath.Join(draft, "unpacked"), filepath.Join(draft, "finished")
	// The library has no call that only downloads, and its own start works
	// neither as root nor under our watchdog. A data path that cannot exist
	// stops it just after it has unpacked everything and made its runtime directory.
	err := embedded.NewDatabase(embedded.DefaultConfig().Version(downloadRelease).Port(0).Logger(io.Discard).
		CachePath(draft).BinariesPath(unpacked).RuntimePath(finished).DataPath(filepath.Join(os.DevNull, "data"))).Start()
	if !exists(finished) {
		return err
	}
	if err := os.Rename(unpacked, dir); err != nil {
		return err
	}
	return os.RemoveAll(draft)
}
