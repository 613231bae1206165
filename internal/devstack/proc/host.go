package proc

import (
	"errors"
	"fmt"
	"math/rand/v2"
	"net"
	"os"
	"os/exec"
	"os/user"
	"strconv"
	"syscall"
)

// Loopback is the only address that our servers listen on.
const Loopback = "127.0.0.1"

// Addr is the loopback address with the given port.
func Addr(port int) string { return net.JoinHostPort(Loopback, strconv.Itoa(port)) }

// FreePort finds an unused loopback port. It lies below the range that the
// kernel hands to outgoing connections, so it stays free while a server restarts.
func FreePort() (port int, err error) {
	for range 100 {
		port = 12000 + rand.IntN(20000)
		var l net.Listener
		if l, err = net.Listen("tcp", Addr(port)); err == nil {
			return port, l.Close()
		}
	}
	return 0, fmt.Errorf("no free port on %s: %w", Loopback, err)
}

// DropRoot makes cmd run as an ordinary account and gives that account the
// paths, because Postgres and PgBouncer refuse to run as root. For any other
// user it does nothing.
func DropRoot(cmd *exec.Cmd, paths ...string) error {
	if os.Geteuid() != 0 {
		return nil
	}
	account, err := user.Lookup("postgres")
	if err != nil {
		if account, err = user.Lookup("nobody"); err != nil {
			return fmt.Errorf("Postgres cannot run as root, and there is no postgres or nobody account: %w", err)
		}
	}
	uid, uidErr := strconv.Atoi(account.Uid)
	gid, gidErr := strconv.Atoi(account.Gid)
	if err := errors.Join(uidErr, gidErr); err != nil {
		return err
	}
	for _, path := range paths {
		if err := os.Lchown(path, uid, gid); err != nil {
			return err
		}
	}
	cmd.SysProcAttr = &syscall.SysProcAttr{Credential: &syscall.Credential{Uid: uint32(uid), Gid: uint32(gid)}}
	cmd.Dir = "/"
	return nil
}
